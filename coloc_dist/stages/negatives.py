"""Before `fit`: extract the sample of negatives, and list those that a class is fitted against."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from coloc_dist.errors import Unreachable
from coloc_dist.recipes.interface import Block, Negatives
from coloc_dist.stages import extract, images, index, windows
from coloc_dist.stages.blocks import cut_blocks
from coloc_dist.stages.images import Content, Image, ImageList
from coloc_dist.stages.job import Job
from coloc_dist.stages.progress import Progress
from coloc_dist.stages.sample import VIDEO_FRAMES
from coloc_dist.stages.shard_index import ShardIndex
from coloc_dist.workers import INLINE, Workers

USER = ""
"""The name under which the sample holds its shards in the `ShardIndex`. No class has it."""


@dataclass
class Extracted:
    """What the classes of one command have found out about the sample."""

    images: dict[str, list[Image]] = field(default_factory=dict)
    """By fingerprint."""
    lost: set[str] = field(default_factory=set)
    """The paths that went away, changed, or crashed a decoder."""
    lock: threading.Lock = field(default_factory=threading.Lock)


def run(
    job: Job,
    workers: Workers = INLINE,
    shard_index: ShardIndex | None = None,
    progress: Progress | None = None,
    extracted: Extracted | None = None,
) -> None:
    """The first class extracts the whole sample, and the others wait for it."""
    if job.negatives is None:
        return
    shard_index, progress = shard_index or ShardIndex(), progress or Progress({})
    extracted = extracted or Extracted()
    with extracted.lock:
        if lost := extracted.lost.intersection(one.path for one in job.negatives.inputs):
            raise extract.InputsLost(dict.fromkeys(lost, Unreachable("another class has lost it")))
        inputs = index.first_by_content(job.negatives.inputs)
        if new := [one for key, one in inputs.items() if key not in extracted.images]:
            extracted.images |= _extract(job.without_boxes(), new, workers, shard_index, progress)
        parts = [
            [image for one in part for image in extracted.images[one.fingerprint]]
            for part in job.negatives.against(job.label, index.load(job))
        ]
    job.files.write_json("negatives", parts)


def load(job: Job) -> Negatives:
    if job.negatives is None:
        return Negatives()
    named, *others = ([Image(*it) for it in part] for part in job.files.read_json("negatives"))
    inputs = index.first_by_content(job.negatives.inputs)

    def block(own: list[Image], groups: Sequence[object]) -> Block | None:
        if not own:
            return None
        numbers = np.unique(np.array(groups), return_inverse=True)[1]
        listed = ImageList(own, np.arange(len(own)), numbers, np.array([0, len(own)]), {})
        return cut_blocks(job.without_boxes(), listed, windows.zooms(job, "fit", listed, inputs))[0]

    classes = [number for number, part in enumerate(others) for _ in part]
    return Negatives(
        block(named, [image.fingerprint for image in named]),
        block([image for part in others for image in part], classes),
    )


def _extract(
    job: Job,
    inputs: Sequence[index.Input],
    workers: Workers,
    shard_index: ShardIndex,
    progress: Progress,
) -> dict[str, list[Image]]:
    """Of a video only the middle span is extracted, which its own class has use for too."""
    contents, spans = extract.find_spans(job, inputs, workers)
    for key, (own, reason) in contents.items():
        contents[key] = Content(own[(len(own) - 1) // 2 :][:1], reason)
    spans = {key: spans[key] for content in contents.values() for key in content.keys}
    found = extract.store(job, spans, workers, shard_index, progress, USER)
    by_file: dict[str, list[Image]] = {key: [] for key in contents}
    for image in images.list_images(contents, found, job.shards, workers).images:
        by_file[image.fingerprint].append(image)
    return {key: own[:: (len(own) - 1) // VIDEO_FRAMES + 1 or 1] for key, own in by_file.items()}
