"""The key of each stage's output: a digest of its settings, its inputs and its code.

A stage whose key has not changed is not run again.
"""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from coloc_dist.settings import Settings
from coloc_dist.settings.model import ModelSettings
from coloc_dist.stages.code import code_digest
from coloc_dist.stages.job import Job
from coloc_dist.store.names import digest

if TYPE_CHECKING:
    from coloc_dist.stages.index import Input

FIRST_READ_BY = dict.fromkeys(ModelSettings.model_fields, "solve") | {
    "preset": "index",
    "frame_folders": "index",
    "prompt_weights": "index",  # their content is in the prompt's key
    "frame_step": "extract",
    **dict.fromkeys(["noise", "candidates", "words", "box_prior"], "fit"),
    **dict.fromkeys(["zoom_patches", "zoom_area"], "fit"),
    "doubtful_score": "publish",
    "other_classes": "detect",
    **dict.fromkeys(["masks", "mask_weights"], "masks"),
}
"""The earliest stage that a setting can change. Any other setting changes the features."""


def stage_keys(job: Job, inputs: Sequence["Input"]) -> dict[str, str]:
    """Up to `solve` they depend on what the files hold, and not on where those lie."""
    settings, recipe = _described(job.settings), f"recipes.{job.settings.recipe}"
    keys: dict[str, str] = {}

    def add(stage: str, modules: list[str], *depends_on: Any) -> None:
        own = {n: v for n, v in settings.items() if FIRST_READ_BY.get(n, "features") == stage}
        keys[stage] = digest([own, code_digest(*modules), depends_on])

    contents = list(dict.fromkeys((it.fingerprint, it.kind) for it in inputs if not it.reason))
    examples = sorted([it.fingerprint, str(it.frame), it.boxes] for it in job.examples)
    frames = sorted({(it.fingerprint, it.frame) for it in job.examples if it.frame})
    model = {name: _hash(it.tobytes()) for name, it in (job.class_model or {}).items()}
    index = [(it.path, it.fingerprint, it.reason) for it in inputs]
    candidates = job.candidates and [index, job.candidates.digest()]
    parts = job.negatives.against(job.label, inputs) if job.negatives else []
    negatives = [(i, it.fingerprint, it.kind) for i, part in enumerate(parts) for it in part]

    add("index", ["stages.index"], index)
    add("features", ["stages.extract", f"{recipe}.extract"])
    add("extract", [], keys["features"], contents, frames)
    add("negatives", [], keys["extract"], negatives)
    taught = examples, candidates, model, job.prompt and job.prompt.key
    add("fit", ["stages.fit", f"{recipe}.fit"], keys["negatives"], *taught)
    add("prompt", [], keys["fit"])
    add("windows", ["stages.windows"], keys["features"])
    add("propose", ["stages.propose", f"{recipe}.propose"], keys["fit"])
    add("solve", ["stages.solve"], keys["propose"], function_digest(job.temporal_similarity))
    origins = [job.sources, job.annotations, [it.path for it in job.examples]]
    add("publish", ["stages.publish"], keys["solve"], keys["index"], origins)
    zoom = [settings.get(name) for name in ("zoom_patches", "zoom_area")]
    add("detect", ["stages.detect", f"{recipe}.detect"], keys["extract"], zoom)
    keys["masks"] = digest([code_digest("stages.outline"), mask_model(job.settings)])
    return keys


def result_modules(settings: Settings) -> list[str]:
    """The code and fitted files that can change a run's tables are these and their imports."""
    stages: tuple[str, ...] = (
        "index",
        "extract",
        "fit",
        "propose",
        "solve",
        "publish",
        "detect",
        "merge",
        "pool",
    )
    stages += ("outline",) * settings.masks
    return [f"{it}.{stage}" for it in ("stages", f"recipes.{settings.recipe}") for stage in stages]


def function_digest(function: Callable | None) -> str | None:
    """Pickling names a function of an importable module, so that module's source counts too."""
    if function is None:
        return None
    import cloudpickle

    source, module = "", inspect.getmodule(function)
    if module and module.__name__ != "__main__":
        with suppress(OSError, TypeError):  # it has no source
            source = inspect.getsource(module)
    return _hash(cloudpickle.dumps(function) + source.encode())


def _described(settings: Settings) -> dict[str, Any]:
    """The settings in effect, with the weights known by their content and not by their folder."""
    described = settings.in_effect()
    if "weights" in described:
        described["weights"] = weights_digest(settings)
    return described


def weights_digest(settings: Settings) -> str | None:
    """None for the pinned weights, wherever they lie."""
    if settings.recipe != "dino" or settings.weights is None:
        return None
    from coloc_dist.recipes.dino.backbone.weights import SHA256, Weights

    found = Weights.at(settings.weights).sha256
    return None if found == SHA256 else found


def mask_model(settings: Settings) -> list[str | None] | None:
    """All that SAM's outlines depend on, but for the code."""
    if not settings.masks:
        return None
    from coloc_dist.pretrained.sam import SAM

    return [SAM.digest(settings.mask_weights), settings.device]


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
