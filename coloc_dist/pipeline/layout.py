"""A class's images in order: where each is stored, and its shot and group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coloc_dist.pipeline.extraction import Input
from coloc_dist.sources.duplicates import near_copies, signatures
from coloc_dist.store.shards import Entry, Shards, Slot
from coloc_dist.workers import Workers


class Image(NamedTuple):
    paths: tuple[str, ...]
    """Identical files are solved as one, so that they neither outvote others nor disagree."""
    fingerprint: str
    slot: Slot
    width: int
    height: int
    frame: int | None
    shot: int | None
    """Counted from 0 in its video."""


@dataclass(frozen=True)
class Layout:
    images: list[Image]
    shots: NDArray
    groups: NDArray
    """`(images,)` each, numbered through the class."""
    skipped: dict[str, str]
    """The reason, by path."""

    @property
    def sizes(self) -> NDArray:
        return np.array([(image.width, image.height) for image in self.images]).reshape(-1, 2)


class _Found(NamedTuple):
    entry: Entry
    slots: list[Slot]
    signature: NDArray | None


def lay_out(
    inputs: Sequence[Input], keys: Mapping[str, Sequence[str]], shards: Shards, workers: Workers
) -> Layout:
    """`keys` lists the class's spans by the shard that holds them."""
    parts = workers.map(_survey, keys.keys(), keys.values(), shards=shards)
    found = {key: value for part in parts for key, value in part.items()}
    skipped = {one.path: one.reason for one in inputs if one.reason}
    copies: dict[str, list[Input]] = {}
    for one in inputs:
        if not one.reason:
            copies.setdefault(one.fingerprint, []).append(one)

    images: list[Image] = []
    still_signatures = []
    for one, *others in copies.values():
        paths = (one.path, *(other.path for other in others))
        spans = [found[one.key(span)] for span in one.spans]
        own = _images(paths, one.fingerprint, spans)
        images += own
        still_signatures += [span.signature for span in spans if span.signature is not None]
        reason = next((span.entry.reason for span in spans if span.entry.reason), "")
        if reason or not own:
            skipped |= dict.fromkeys(paths, reason or "it has no frames")

    groups = _number_runs([image.fingerprint for image in images]) + len(images)
    if still_signatures:
        stills = np.array([image.frame is None for image in images])
        [groups[stills]] = workers.map(near_copies, [np.stack(still_signatures)])
    shots = _number_runs([(image.fingerprint, image.shot) for image in images])
    return Layout(images, shots, np.unique(groups, return_inverse=True)[1], skipped)


def _survey(shard: str, keys: Sequence[str], shards: Shards) -> dict[str, _Found]:
    entries, slots, row = shards.entries(shard), {}, 0
    for key, entry in entries.items():
        slots[key] = [Slot(shard, row + i) for i in range(len(entry.pictures))]
        row += len(entry.pictures)
    stills = [key for key in keys if slots[key] and entries[key].pictures[0][2] is None]
    stored = shards.read([slots[key][0] for key in stills], ["thumbnail"])
    signed = list(signatures([arrays["thumbnail"] for arrays in stored])) if stills else []
    signature_of = dict(zip(stills, signed, strict=True))
    return {key: _Found(entries[key], slots[key], signature_of.get(key)) for key in keys}


def _images(paths: tuple[str, ...], fingerprint: str, spans: Sequence[_Found]) -> list[Image]:
    images: list[Image] = []
    shot, broken = 0, False
    for entry, slots, _ in spans:
        for (width, height, frame, after_cut), slot in zip(entry.pictures, slots, strict=True):
            shot += bool(images) and (after_cut or broken)
            broken = False
            own_shot = None if frame is None else shot
            images.append(Image(paths, fingerprint, slot, width, height, frame, own_shot))
        broken = broken or bool(entry.reason)  # no path leads across frames that are lost
    return images


def _number_runs(values: Sequence[object]) -> NDArray:
    """0, 1, 2, ..., moving on wherever the value changes."""
    return np.cumsum(
        [i > 0 and value != values[i - 1] for i, value in enumerate(values)], dtype=int
    )
