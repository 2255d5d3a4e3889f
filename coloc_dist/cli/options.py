"""Makes every setting an option and a key of the `--config` file."""

import inspect
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from coloc_dist.errors import ColocError
from coloc_dist.settings import PRESETS, Settings

HELP_GROUPS = {
    "Most runs": "sources out examples prompt negatives masks noise preset recipe help",
    "Inputs": """only frame_step frame_folders forget_examples forget_prompts forget_negatives
        boxes config""",
    "Machines": """workers scheduler device weights prompt_weights mask_weights drop_features
        dashboard""",
    "Candidate boxes": """candidates other_classes patches zoom_patches zoom_area sift_step
        sift_side words""",
    "The joint choice": """prior_weight similarity neighbours bandwidth discriminability ridge
        dimensions temporal edge_threshold tolerance""",
    "Outliers and warnings": """image_weight evidence_weight outlier_margin outlier_score
        doubtful_score""",
    "The papers' baselines": "method video_model box_prior",
}
"""The sections of `coloc run --help`, and the parameters in each."""


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        records: dict = {it.name: it.get_help_record(ctx) for it in self.get_params(ctx)}
        for title, names in HELP_GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([records[name] for name in names.split()])


def with_settings(names: Iterable[str]) -> Callable[[Callable], Callable]:
    """Turn a command's `**settings` into options. One that is not given arrives as None."""

    def decorate(command: Callable) -> Callable:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        signature = signature.replace(parameters=[*own, *map(_option, names)])
        command.__signature__ = signature  # type: ignore[attr-defined]
        return command

    return decorate


def given_settings(options: dict[str, Any], config: Path | None = None) -> dict[str, Any]:
    """The file's settings, under those of the command line."""
    given = {name: value for name, value in options.items() if value is not None}
    if config is None:
        return given
    try:
        table = tomllib.loads(config.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ColocError(f"Cannot read {config} as UTF-8 TOML: {error}.") from None
    settings = {key.replace("-", "_"): value for key, value in table.items()} | given
    Settings.of(**settings)  # a key such as `workers` is an option of the run, and no setting
    return settings


def given_prompts(options: Iterable[str]) -> dict[str | None, str]:
    """By label, from `[LABEL=]TEXT`. A label may hold "=".

    >>> given_prompts(["{} logo", "a=b=hard hat"])
    {None: '{} logo', 'a=b': 'hard hat'}
    """
    texts: dict[str | None, str] = {}
    for label, has_label, text in (option.rpartition("=") for option in options):
        if texts.setdefault(label if has_label else None, text) != text:
            whom = repr(label) if has_label else "every class"
            raise ColocError(f"--prompt has two texts for {whom}. Give one.")
    return texts


def _option(name: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    defaults = {recipe: it["default"].get(name, field.default) for recipe, it in PRESETS.items()}
    shown = ", ".join(f"{value} for {recipe}" for recipe, value in defaults.items())
    if len(set(defaults.values())) == 1:
        shown = str(defaults["dino"])
    suffix = "" if field.default is None or field.annotation is bool else f" [default: {shown}]"
    option = typer.Option(help=f"{field.description}{suffix}", show_default=False)
    kind: Any = field.annotation
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
