"""From what a caller holds to classes: paths, lists of paths, and arrays."""

import hashlib
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coloc_dist.errors import ColocError
from coloc_dist.io import ClassSource, find_classes
from coloc_dist.io.folder import Folder
from coloc_dist.io.names import role_of
from coloc_dist.io.storage import absolute
from coloc_dist.store.names import file_stem

Path: TypeAlias = str | os.PathLike[str]
Member: TypeAlias = Path | NDArray
Sources: TypeAlias = Path | Iterable[Member] | Mapping[str, Path | Iterable[Member]]

UNNAMED = "object"
"""The label of a plain list of images, videos or arrays."""


@dataclass(frozen=True)
class Inputs:
    classes: list[ClassSource]
    listed: dict[str, list[str]] = field(default_factory=dict)
    """The paths of a class that was given as a list, in the caller's order."""
    arrays: dict[str, NDArray] = field(default_factory=dict)
    """By the path, in the run directory, that each stands under."""

    def array_file(self, path: str) -> bytes:
        """The PNG file of an array, as it is or will be saved."""
        place, _, name = path.rpartition("/")
        with suppress(FileNotFoundError):
            return Folder.at(place).read(name)
        Image.fromarray(self.arrays[path]).save(sink := io.BytesIO(), "PNG", compress_level=1)
        return sink.getvalue()

    def save_arrays(self) -> None:
        """Workers, exports and the report all read files."""
        for path in self.arrays:
            place, _, name = path.rpartition("/")
            if not Folder.at(place).has(name):
                Folder.at(place).write(name, self.array_file(path))


def gather(sources: Sources, out: Folder, frame_folders: bool) -> Inputs:
    if isinstance(sources, Mapping):
        return _labelled(sources, out, frame_folders)
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    members = list(sources)
    paths = [os.fspath(one) for one in members if isinstance(one, str | os.PathLike)]
    loose = len(paths) > 1 and all(role_of(path) in ("image", "video") for path in paths)
    if loose or len(paths) < len(members):
        return _labelled({UNNAMED: members}, out, frame_folders)
    return Inputs(find_classes(paths, frame_folders=frame_folders, exclude=[str(out)]))


def select(classes: list[ClassSource], only: Sequence[str]) -> list[ClassSource]:
    labels, wanted = [source.label for source in classes], set(only)
    if unknown := sorted(wanted - set(labels)):
        some = ", ".join(labels[:8]) + (", ..." if len(labels) > 8 else "")
        raise ColocError(f"There is no class {unknown[0]!r}. Choose --only among: {some}.")
    return [source for source in classes if not only or source.label in wanted]


def _labelled(sources: Mapping, out: Folder, frame_folders: bool) -> Inputs:
    if not sources:
        raise ColocError("No class was given. Map each label to its images.")
    inputs = Inputs([])
    for label, members in sources.items():
        if not isinstance(label, str) or not label:
            raise ColocError(f"A label is text that is not empty, and {label!r} is not.")
        paths = inputs.listed[label] = []
        for i, one in enumerate([members] if isinstance(members, str | os.PathLike) else members):
            if not isinstance(one, str | os.PathLike):
                pixels = _checked(one)
                content = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes())
                one = f"{out.path}/inputs/{file_stem(label)}/{i:06d}-{content.hexdigest()[:12]}.png"
                inputs.arrays[one] = pixels
            paths.append(absolute(one))
        if not paths:
            raise ColocError(f"The class {label!r} has no images. Give it some, or leave it out.")
        inputs.classes.append(ClassSource.of(label, paths, frame_folders=frame_folders))
    return inputs


def _checked(image: object) -> NDArray:
    pixels = np.asarray(image)
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if pixels.dtype != np.uint8 or not shaped or not pixels.size:
        raise ColocError(
            "An image is a uint8 array of (height, width), or of (height, width, 3) in RGB. "
            f"This one is {pixels.dtype} of {pixels.shape}."
        )
    return pixels
