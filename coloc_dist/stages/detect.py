"""Look for many classes at once: in each other's images, or in images that have no label."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from coloc_dist.boxes import Boxes, offsets_of
from coloc_dist.model import recognition
from coloc_dist.model.instances import MIN_SCORE
from coloc_dist.recipes.interface import Arrays, Block, Recipe
from coloc_dist.stages import images, index, windows
from coloc_dist.stages.blocks import cut_blocks
from coloc_dist.stages.job import Job
from coloc_dist.store.names import digest
from coloc_dist.store.run import Run
from coloc_dist.store.stage_files import Damaged, StageFiles, pack_arrays
from coloc_dist.workers import INLINE, Workers

MIN_UNLISTED_SCORE = 0.2  # less gives more rows, nearly all wrong, and searches for failed classes

Shared = Mapping[str, Sequence[str]]
"""The labels of each content that is listed under several. The first of them searches it."""


@dataclass(frozen=True)
class Detector:
    """What some classes have learned. It stays in the run directory, and workers read it once."""

    labels: tuple[str, ...]
    files: StageFiles

    @staticmethod
    def of(labels: tuple[str, ...], learned_in: Run, run: Run, recipe: Recipe) -> "Detector":
        learned = [learned_in.learned(label) for label in labels]
        arrays = recipe.stack(learned) | recognition.stack(learned)
        key = hashlib.sha256(pack_arrays(arrays)).hexdigest()[:24]
        files = StageFiles(run.folder / "stages" / "detector" / digest(labels), {"models": key})
        files.write_arrays("models", arrays)
        files.remove_stale()
        return Detector(labels, files)

    def __hash__(self) -> int:
        return hash(self.files.keys["models"])


def run(
    job: Job,
    detector: Detector,
    shared: Shared | None,
    only: Collection[str] = (),
    workers: Workers = INLINE,
) -> None:
    """Images without a label have no `shared`, and `only` names the classes to look for."""
    listed, inputs = images.load(job), index.first_by_content(index.load(job))
    number = {label: i for i, label in enumerate(detector.labels)}

    def known_in(rows: slice) -> dict[int, list[int]]:
        contents = (image.fingerprint for image in listed.images[rows])
        listings = ([] if shared is None else shared.get(it, [job.label]) for it in contents)
        hosted = ((i, own) for i, own in enumerate(listings) if not own or own[0] == job.label)
        return {i: [number[label] for label in own] for i, own in hosted}

    job.files.remove("detect")  # with the list of the windows that it used last time
    blocks = cut_blocks(job.without_boxes(), listed, windows.zooms(job, "detect", listed, inputs))
    parts = workers.map(
        _detect,
        blocks,
        map(known_in, listed.blocks),
        recipe=job.recipe,
        detector=detector,
        only=[number[label] for label in only],
    )
    of = np.array(_depends_on(detector, shared, only))
    job.files.write_arrays("detect", Boxes.concatenate(parts).arrays | {"of": of})
    windows.remove_unused(job)


def is_done(job: Job, detector: Detector, shared: Shared | None, only: Collection[str]) -> bool:
    with suppress(Damaged):
        load(job, detector, shared, only)
        return True
    return False


def load(job: Job, detector: Detector, shared: Shared | None, only: Collection[str] = ()) -> Boxes:
    """For each of the class's images. `data["label"]` counts in the detector's labels."""
    arrays = job.files.read_arrays("detect")
    if arrays.pop("of") != _depends_on(detector, shared, only):
        raise Damaged("the output of detect is that of other classes")
    return Boxes.from_arrays(arrays)


def _depends_on(detector: Detector, shared: Shared | None, only: Collection[str]) -> str:
    listings = None if shared is None else sorted(shared.items())
    return digest([detector.labels, detector.files.keys["models"], listings, sorted(only)])


def _detect(
    block: Block,
    known: Mapping[int, list[int]],
    recipe: Recipe,
    detector: Detector,
    only: list[int],
) -> Boxes:
    arrays = _arrays(detector)
    wanted = only or np.flatnonzero(arrays["trust"] >= MIN_UNLISTED_SCORE).tolist()
    found = recipe.detect(block, arrays, known, wanted)
    score = recognition.recognise(found, block.sizes, arrays, is_unlabelled=bool(only))
    kept = score >= MIN_SCORE
    offsets = offsets_of(np.bincount(found.image_of[kept], minlength=len(block)))
    return Boxes(found.xyxy[kept], score[kept], offsets, {"label": found.data["label"][kept]})


@lru_cache(maxsize=1)
def _arrays(detector: Detector) -> Arrays:
    return detector.files.read_arrays("models")
