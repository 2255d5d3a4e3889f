"""What a run takes over from the run whose classes it applies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from coloc_dist.errors import ColocError
from coloc_dist.io import ClassSource, merge_sources
from coloc_dist.settings import Settings
from coloc_dist.stages.job import UNLABELLED
from coloc_dist.store.run import Run


def inherited_settings(source_run: Run, given: dict[str, Any]) -> Settings:
    """The source run's settings, less the terms that tie an image to the others."""
    if source_run.settings["recipe"] != "dino":
        raise ColocError(f"{source_run.folder} is a sift run. Only a dino run learns its classes.")
    names = Settings.model_fields.keys() - {"other_classes"}
    inherited = {name: value for name, value in source_run.settings.items() if name in names}
    alone = {"similarity": 0, "discriminability": 0, "noise": 0, "frame_folders": False}
    return Settings.of(**inherited | alone | given)


def classes_to_apply(
    classes: list[ClassSource], source_run: Run, only: Sequence[str]
) -> tuple[list[ClassSource], list[str]]:
    """The inputs, and the labels to publish.

    Classes keep their labels if the run has learned them all. Otherwise the names of the folders
    mean nothing, and the images are one pool.
    """
    if not (learned := source_run.learned_labels()):
        raise ColocError(f"{source_run.folder} has no finished class. Finish that run first.")
    if unknown := sorted(set(only).difference(learned)):
        raise ColocError(
            f"{source_run.folder} has not learned {unknown[0]!r}. "
            f"Name one of its classes with --only, such as {', '.join(learned[:8])}."
        )
    asked = [source for source in classes if not only or source.label in only]
    labels = [source.label for source in asked]
    if set(only) <= set(labels) <= set(learned):
        return asked, labels
    return [replace(merge_sources(classes), label=UNLABELLED)], sorted(set(only or learned))


def check_unlabelled(settings: Settings, has_boxes: bool) -> None:
    if has_boxes:
        raise ColocError("Images without a label take no boxes. Give them to the run that learns.")
    if not settings.other_classes:
        raise ColocError("--other-classes 0 would look for nothing in images without a label.")
