"""With `--masks`: outline each kept box with SAM, and tighten the box where the two agree.

An image's outlines are one file, named by the image's content and its boxes. They are SAM's own,
before any tightening, which depends on the class's examples.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coloc_dist.boxes import to_pixels
from coloc_dist.errors import Unreachable
from coloc_dist.io import prefetch, read_pictures
from coloc_dist.pretrained import sam
from coloc_dist.pretrained.outlines import Outline, decoding_side, outline
from coloc_dist.pretrained.tightening import mask_within, tighten
from coloc_dist.settings import Settings
from coloc_dist.stages import index
from coloc_dist.stages.extract import InputsLost
from coloc_dist.stages.index import Input
from coloc_dist.stages.job import Job
from coloc_dist.stages.rows import with_column
from coloc_dist.stages.windows import MAX_DECODED_PIXELS
from coloc_dist.store.names import digest
from coloc_dist.store.results import SURE
from coloc_dist.store.run import Run
from coloc_dist.store.stage_files import Damaged, StageFiles
from coloc_dist.store.tables import CORNERS
from coloc_dist.workers import INLINE, Workers, chunks

IMAGES_A_TASK = 8  # more means fewer tasks and fewer seeks in a video, and a less even load


class _Image(NamedTuple):
    fingerprint: str
    frame: int | None
    width: int
    height: int
    boxes: tuple[tuple[int, ...], ...] = ()
    """Those to outline, sorted and each once."""

    @property
    def name(self) -> str:
        return f"{digest(self.fingerprint)}_{self.frame}"

    @property
    def size(self) -> NDArray:
        return np.array([self.width, self.height])

    @property
    def side(self) -> int:
        """To decode it at."""
        within_memory = math.sqrt(MAX_DECODED_PIXELS * max(self.size) / min(self.size))
        return min(decoding_side(np.array(self.boxes), self.size), int(within_memory))


def prepare(settings: Settings) -> None:
    """Fetch and load the model, or raise `ColocError`."""
    sam.SAM.load(settings.mask_weights, settings.device)


def run(
    job: Job, boxes: pa.Table, workers: Workers = INLINE, learned_in: Run | None = None
) -> pa.Table:
    """The same rows, with the kept boxes outlined and tightened.

    `boxes` has the rows of every class in some images of this one, and their `fingerprint`.
    `learned_in` has the classes' models, if the job's own run has not.
    """
    corners = np.column_stack([boxes[name].to_numpy() for name in CORNERS])
    rank, score, present, given = (
        boxes[name].to_numpy() for name in ("rank", "score", "present", "given")
    )
    kept = np.flatnonzero(present & ((rank == 0) | given | (score >= SURE)))
    columns = (boxes[name].take(kept).to_pylist() for name in _Image._fields[:4])
    places = list(zip(map(_Image, *columns), map(tuple, corners[kept].tolist()), strict=True))
    outlines = _outlines(job, places, workers)

    # Identical files repeat their rows, and count once.
    rows_of: dict[str, dict[tuple, list[int]]] = defaultdict(lambda: defaultdict(list))
    labels = boxes["label"].take(kept).to_pylist()
    for row, label, place in zip(kept.tolist(), labels, places, strict=True):
        rows_of[label][*place, given[row]].append(row)
    masks = boxes["mask"].to_pylist()
    for label, rows in rows_of.items():
        images, before, is_given = zip(*rows, strict=True)
        counts, extents = zip(*(outlines[it[:2]] for it in rows), strict=True)
        after, sizes = np.array(before), np.array([image.size for image in images])
        if any(is_given) or not _has_examples(learned_in or job.run, label):
            moved = tighten(after, np.array(extents), np.array(is_given))
            after = to_pixels(moved / np.tile(sizes, 2), sizes)
        for own, mask, box, size in zip(rows.values(), counts, after, sizes, strict=True):
            corners[own], within = box, mask_within(mask, box, size)
            for row in own:
                masks[row] = within

    for name, column in zip([*CORNERS, "mask"], [*corners.T, masks], strict=True):
        boxes = with_column(boxes, name, column)
    return boxes


def _has_examples(run: Run, label: str) -> bool:
    """A class that has some must not move without them: they may ask for more than the mask."""
    record = run.record(label)
    return bool(record and (record.examples or run.learned(label).get("has_examples")))


def _outlines(
    job: Job, places: Sequence[tuple[_Image, tuple]], workers: Workers
) -> dict[tuple[_Image, tuple], Outline]:
    boxes_in = defaultdict(set)
    for image, box in places:
        boxes_in[image].add(box)
    bare = sorted(boxes_in, key=lambda it: (it.fingerprint, it.frame or 0))
    images = [it._replace(boxes=tuple(sorted(boxes_in[it]))) for it in bare]
    inputs = index.first_by_content(index.load(job))
    _remove_stale(job, images, inputs)
    # In the order of the paths, so that an archive is read forwards.
    images.sort(key=lambda it: inputs[it.fingerprint].path)
    batches = chunks(images, IMAGES_A_TASK)
    own = [{it.fingerprint: inputs[it.fingerprint] for it in batch} for batch in batches]
    found = chain(*workers.map(_outline_batch, batches, own, job=job.without_boxes()))
    return {
        (image._replace(boxes=()), box): one
        for image, outlines in zip(images, found, strict=True)
        for box, one in zip(image.boxes, outlines, strict=True)
    }


def _cache(job: Job, image: _Image) -> StageFiles:
    return StageFiles(job.files.subfolder("masks"), {image.name: digest(image.boxes)})


def _remove_stale(job: Job, images: Sequence[_Image], inputs: Mapping[str, Input]) -> None:
    """Delete the files of these images' earlier boxes, and of images that have left the class."""
    folder, contents = job.files.subfolder("masks"), set(map(digest, inputs))
    current = {it.name: digest(it.boxes) for it in images}
    for file in folder.names():
        name, _, key = file.partition(".")[0].partition("-")
        if name.partition("_")[0] not in contents or current.get(name, key) != key:
            folder.remove(file)


def _outline_batch(
    images: Sequence[_Image], inputs: Mapping[str, Input], job: Job
) -> list[list[Outline]]:
    found = {}
    for image in images:
        with suppress(Damaged):  # or missing
            found[image] = [Outline(*it) for it in _cache(job, image).read_json(image.name)]
    for image, pixels in _decode([it for it in images if it not in found], inputs, job):
        network = sam.SAM.load(job.settings.mask_weights, job.settings.device)
        found[image] = outline(network, pixels, image.size, np.array(image.boxes))
        _cache(job, image).write_json(image.name, found[image])
    return [found[image] for image in images]


def _decode(
    images: Sequence[_Image], inputs: Mapping[str, Input], job: Job
) -> Iterator[tuple[_Image, NDArray]]:
    files = defaultdict(list)
    for image in images:
        files[inputs[image.fingerprint], image.side].append(image)
    paths = [one.item(job.run).path for one, _ in files]
    for (one, side), path, fetched in zip(files, paths, prefetch(paths), strict=True):
        frames = [it.frame for it in files[one, side] if it.frame is not None] or None
        try:
            pictures = read_pictures(path, frames, side, one.fingerprint, fetched)
            yield from zip(files[one, side], (it.pixels for it in pictures), strict=True)
        except Unreachable as error:
            raise InputsLost({one.path: error}) from None
