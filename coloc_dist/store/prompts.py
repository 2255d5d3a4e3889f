"""The prompt of each class, and a cache of the boxes that the detector found for it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from coloc_dist.boxes import Boxes
from coloc_dist.errors import ColocError
from coloc_dist.io.folder import Folder
from coloc_dist.store.names import file_stem
from coloc_dist.store.run import Run
from coloc_dist.store.stage_files import StageFiles


@dataclass(frozen=True)
class Prompt:
    text: str
    weights: str | None
    """The folder that the user named, if any."""
    key: str
    """A digest of the text, and of the detector's weights and code."""


def read_prompts(out: Folder, labels: Iterable[str]) -> dict[str, str]:
    """The text of those classes that have one. The run directory need not exist yet."""
    folder = out / "prompts"
    try:
        names = set(folder.names())
    except OSError:  # opening the run directory will report it
        return {}
    return {label: _read(folder, _name(label)) for label in labels if _name(label) in names}


def write_prompt(run: Run, label: str, text: str | None) -> None:
    """None removes it."""
    if text is None:
        (run.folder / "prompts").remove(_name(label))
    else:
        (run.folder / "prompts").write(_name(label), json.dumps(text).encode())


def read_boxes(run: Run, key: str) -> Boxes:
    """Raises `Damaged` if they are missing, too."""
    return Boxes.from_arrays(_cache(run, key).read_arrays("boxes"))


def write_boxes(run: Run, key: str, boxes: Boxes) -> None:
    _cache(run, key).write_arrays("boxes", boxes.arrays)


def _cache(run: Run, key: str) -> StageFiles:
    return StageFiles(run.folder / "prompts" / "cache", {"boxes": key})


def _name(label: str) -> str:
    return f"{file_stem(label)}.json"


def _read(folder: Folder, name: str) -> str:
    try:
        text = json.loads(folder.read(name))
    except ValueError:
        text = None
    if not isinstance(text, str):
        raise ColocError(f"{folder}/{name}, a prompt, is damaged. Delete it, and give it again.")
    return text
