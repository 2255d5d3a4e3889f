"""Chooses the files that classes are fitted against: a bounded sample, by hash."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TypeVar

from coloc_dist.errors import ColocError
from coloc_dist.io import ClassSource, Item, list_items, public
from coloc_dist.io.names import name_of
from coloc_dist.stages import index
from coloc_dist.stages.index import Input
from coloc_dist.store.names import digest, file_stem
from coloc_dist.store.run import Run
from coloc_dist.store.stage_files import StageFiles

# More images describe the background better, and every class reads them all.
NAMED_IMAGES = 64
OTHER_IMAGES = 48
OTHER_CLASSES = 12
VIDEO_FRAMES = 4  # a video counts as this many images

File = TypeVar("File", Item, Input)


@dataclass(frozen=True)
class Sample:
    named: Sequence[Input] = ()
    """The user's negatives for one class."""
    classes: dict[str, list[Input]] = field(default_factory=dict)
    """By label. It is the same for every class of a command, so it has one class to spare."""

    @property
    def inputs(self) -> list[Input]:
        return [*self.named, *(one for own in self.classes.values() for one in own)]

    def without(self, paths: Collection[str]) -> "Sample":
        def kept(inputs: Sequence[Input]) -> list[Input]:
            return [one for one in inputs if one.path not in paths]

        return Sample(kept(self.named), {label: kept(it) for label, it in self.classes.items()})

    def against(self, label: str, own: Iterable[Input]) -> list[list[Input]]:
        """The named files, and then each other class's, in an order that only content decides.

        No content comes twice, and none is among the class's `own`.
        """
        others = [inputs for other, inputs in self.classes.items() if other != label]
        parts = sorted(map(_by_content, others[:OTHER_CLASSES]), key=list)
        seen, found = {one.fingerprint for one in own}, []
        for part in (_by_content(self.named), *parts):
            found.append([one for key, one in part.items() if key not in seen])
            seen.update(part)
        return [found[0], *filter(None, found[1:])]


def sample_classes(run: Run, classes: Sequence[ClassSource]) -> dict[str, list[Input]]:
    """For `Sample.classes`."""
    if len(classes) < 2:
        return {}
    chosen = sorted(classes, key=lambda source: digest(source.label))[: OTHER_CLASSES + 1]
    each, found = OTHER_IMAGES // (len(chosen) - 1), {}
    for source in chosen:
        with suppress(ColocError):  # a run of that class will report it
            own = sample_files(run, source.label, [source], each)
            found[source.label] = [one for _, one in own if not one.reason]
    return found


def sample_files(
    run: Run, label: str, sources: Sequence[ClassSource], images: int
) -> list[tuple[Item, Input]]:
    """Chosen by the hash of their names, so that only these are read and a move changes nothing."""
    listed = {public(item.path): item for source in sources for item in list_items(source)}
    order = sorted(listed, key=lambda path: (digest(name_of(path)), path))
    items = first([listed[path] for path in order], images)
    # The class's own index wins, as only it knows which files crash a decoder.
    own = StageFiles(run.folder / "stages" / file_stem(label), {})
    files = StageFiles(run.folder / "stages" / "sample" / file_stem(label), {"index": "sample"})
    known = index.read_known(files) | index.read_known(own)
    found = index.identify(run, items, known)
    if any(known.get((one.path, one.stamp)) != one for one in found.values()):
        index.save(files, [*found.values()])
    return [(item, found[public(item.path)]) for item in items]


def first(files: Sequence[File], images: int) -> list[File]:
    """As many as give at most that many images."""
    totals = accumulate(1 if one.kind == "image" else VIDEO_FRAMES for one in files)
    return [one for one, total in zip(files, totals, strict=True) if total <= images]


def _by_content(inputs: Iterable[Input]) -> dict[str, Input]:
    return index.first_by_content(sorted(inputs, key=lambda one: one.fingerprint))
