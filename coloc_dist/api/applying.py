"""What a run takes over from the run whose classes it applies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from coloc_dist.api.inputs import select
from coloc_dist.errors import ColocError
from coloc_dist.io import ClassSource
from coloc_dist.settings import Settings
from coloc_dist.store.run import Run


def inherited_settings(source_run: Run, given: dict[str, Any]) -> Settings:
    """The source run's settings, less the terms that tie an image to the others."""
    if source_run.settings["recipe"] != "dino":
        raise ColocError(f"{source_run.folder} is a sift run. Only a dino run learns its classes.")
    inherited = {
        name: value for name, value in source_run.settings.items() if name in Settings.model_fields
    }
    alone = {"similarity": 0, "discriminability": 0, "noise": 0, "frame_folders": False}
    return Settings.of(**inherited | alone | given)


def classes_to_apply(
    classes: list[ClassSource], source_run: Run, only: Sequence[str]
) -> list[ClassSource]:
    """Classes keep their labels. A single class of another name gets each class asked for."""
    learned = [it.label for it in source_run.records() if it.state == "done" and it.images]
    if len(classes) == 1 and (only or (classes[0].label not in learned and len(learned) == 1)):
        classes = [replace(classes[0], label=label) for label in dict.fromkeys(only or learned)]
    classes = select(classes, only)
    for source in classes:
        if source.label not in learned:
            raise ColocError(
                f"{source_run.folder} has not learned {source.label!r}. "
                f"Name one of its classes with --only, such as {', '.join(learned[:8])}."
            )
    return classes
