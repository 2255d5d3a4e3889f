"""The commands. Each imports what it needs when it runs, so that `--help` answers at once."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import coloc_dist
from coloc_dist.cli.options import GroupedHelp, given_prompts, given_settings, with_settings
from coloc_dist.errors import ColocError
from coloc_dist.settings import Settings

app = typer.Typer(
    help="Box the common object in images and videos that share a label.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Sources = Annotated[
    list[str],
    Argument(metavar="SOURCE...", help="Folders, archives or manifests; paths or fsspec URLs."),
]
Directory = Annotated[str, Argument(metavar="DIR", help="A run directory.")]
Out = Annotated[str, Option(metavar="DIR", help="The run directory: a path or an fsspec URL.")]
Only = Annotated[list[str] | None, Option(metavar="LABEL", help="Run this class only. Repeatable.")]
Workers = Annotated[
    int | None, Option(help="Workers on this machine. [default: as cores and memory allow]")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask cluster instead.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is at --to.")]
TRUTH_FORMATS = "VOC or ImageNet XML, COCO JSON, YOLO, a table or masks"


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("coloc_dist"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command(cls=GroupedHelp)
@with_settings(Settings.model_fields)
def run(
    sources: Sources,
    out: Out,
    only: Only = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    examples: Annotated[
        list[str] | None,
        Option(
            metavar="PATH", help=f"A few true boxes, kept in the run: {TRUTH_FORMATS}. Repeatable."
        ),
    ] = None,
    forget_examples: Annotated[
        bool, Option("--forget-examples", help="First remove the examples given before.")
    ] = False,
    negatives: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="Images without the object, kept in the run. Repeatable."),
    ] = None,
    forget_negatives: Annotated[
        bool, Option("--forget-negatives", help="First remove the negatives given before.")
    ] = False,
    prompt: Annotated[
        list[str] | None,
        Option(
            metavar="[LABEL=]TEXT",
            help="Words for the object, kept in the run; {} is the label. Repeatable.",
        ),
    ] = None,
    forget_prompts: Annotated[
        bool, Option("--forget-prompts", help="First remove the prompts given before.")
    ] = False,
    boxes: Annotated[
        str | None, Option(metavar="PATH", help="Your own candidate boxes, in the same formats.")
    ] = None,
    drop_features: Annotated[
        bool, Option("--drop-features", help="Delete a class's features once it is done.")
    ] = False,
    dashboard: Annotated[
        bool, Option("--dashboard", help="Serve Dask's dashboard on 127.0.0.1.")
    ] = False,
    config: Annotated[
        Path | None, Option(help="A TOML file of settings, under their options' names.")
    ] = None,
    **settings: Any,
) -> None:
    """Box the common object of each class. The same command again carries on."""
    settings = given_settings(settings, config)
    Settings.of(**settings)  # a bad option is refused before anything slow is imported
    from coloc_dist.cli.progress import follow

    follow(
        sources,
        out,
        only=only or (),
        workers=workers,
        scheduler=scheduler,
        examples=examples,
        forget_examples=forget_examples,
        negatives=negatives,
        forget_negatives=forget_negatives,
        prompts=given_prompts(prompt or ()),
        forget_prompts=forget_prompts,
        boxes=boxes,
        drop_features=drop_features,
        dashboard=dashboard,
        **settings,
    )


@app.command()
@with_settings(
    ["frame_step", "frame_folders", "other_classes", "masks", "weights", "mask_weights", "device"]
)
def apply(
    directory: Directory,
    sources: Sources,
    out: Out,
    only: Only = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> None:
    """Look for the classes that a dino run learned, in new images or videos."""
    from coloc_dist.cli.progress import follow

    cluster = {"workers": workers, "scheduler": scheduler}
    follow(
        sources, out, learned_in=directory, only=only or (), **cluster | given_settings(settings)
    )


@app.command()
def evaluate(
    directory: Directory,
    truth: Annotated[str, Option(metavar="PATH", help=f"True boxes: {TRUTH_FORMATS}.")],
) -> None:
    """Score a run against true boxes."""
    print(coloc_dist.evaluate(directory, truth))


@app.command()
def export(
    directory: Directory,
    format: Annotated[Literal["coco", "yolo", "voc", "csv"], Option(help="What to write.")],
    to: Annotated[Path, Option(help="A file for coco and csv, a folder for yolo and voc.")],
    only: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Write this class only. Repeatable.")
    ] = None,
    min_score: Annotated[
        list[str] | None,
        Option(
            metavar="[LABEL=]S",
            help="Leave out what scores lower, in every class or in one. Repeatable. "
            "[default: keep each image's box, and further ones from 0.5]",
        ),
    ] = None,
    keep: Annotated[float, Option(help="The best-scored share of each class to keep.")] = 1.0,
    interpolate: Annotated[
        bool, Option("--interpolate", help="Also box the frames between sampled frames.")
    ] = False,
    background: Annotated[
        bool, Option("--background", help="Also write the images that surely hold nothing.")
    ] = False,
    no_masks: Annotated[
        bool, Option("--no-masks", help="coco, yolo: write boxes alone, though the run has masks.")
    ] = False,
    validation: Annotated[
        float, Option(help="yolo, voc: the share of images to validate on.")
    ] = 0.2,
    seed: Annotated[int, Option(help="yolo, voc: the seed of that split.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write the boxes as a detector's training set."""
    summary = coloc_dist.export(
        directory,
        format,
        to,
        only=only or (),
        min_score=dict(map(_labelled_score, min_score or ())),
        keep=keep,
        interpolate=interpolate,
        background=background,
        masks=not no_masks,
        validation=validation,
        seed=seed,
        overwrite=overwrite,
    )
    print(summary)


def _labelled_score(text: str) -> tuple[str | None, float]:
    label, equals, score = text.rpartition("=")
    try:
        return label if equals else None, float(score)
    except ValueError:
        raise ColocError(f"--min-score cannot be {text!r}. Write 0.7, or dog=0.7.") from None


@app.command()
def report(
    directory: Directory,
    truth: Annotated[str | None, Option(metavar="PATH", help="True boxes to draw too.")] = None,
    to: Annotated[Path | None, Option(help="A folder. [default: DIR/report]")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw the boxes in static HTML pages."""
    print(f"Open {coloc_dist.report(directory, truth=truth, to=to, overwrite=overwrite)}")


@app.command()
def status(directory: Directory) -> None:
    """Show each class as waiting, running, done or failed."""
    from coloc_dist.cli.summary import status_table

    print(status_table(coloc_dist.Run.open(directory).records()))


@app.command()
def demo(
    out: Annotated[Path, Option(help="Where its images and results go.")] = Path("coloc-demo"),
    workers: Workers = None,
) -> None:
    """Draw some images, box their common objects and score the boxes. Downloads nothing."""
    from coloc_dist.cli.progress import follow
    from coloc_dist.demo import write_demo

    images, truth = write_demo(out)
    follow([str(images)], str(out / "run"), recipe="sift", workers=workers)
    print(f"\n{coloc_dist.evaluate(out / 'run', truth)}\n")
    print(f"Open {coloc_dist.report(out / 'run', truth=truth)}")
