"""Stage 2: decode what no shard holds yet, store its features, and list the class's images."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
from numpy.typing import NDArray

from coloc_dist.errors import Changed, ColocError, Unreachable, Unreadable
from coloc_dist.io import Picture, Span, decode, fingerprint, prefetch, split
from coloc_dist.io.duplicates import THUMBNAIL_SIZE
from coloc_dist.stages import images, index
from coloc_dist.stages.images import Content
from coloc_dist.stages.index import Input
from coloc_dist.stages.job import Job
from coloc_dist.stages.progress import Progress
from coloc_dist.stages.shard_index import ShardIndex
from coloc_dist.store.shards import StoredSpan
from coloc_dist.workers import INLINE, Workers, chunks

SHARD_IMAGES = 64  # larger shards mean fewer files, and more work lost with a worker
SPAN_FRAMES = 32  # sampled frames that one seek into a video serves
VIDEOS_A_TASK = 16  # counting a video's frames reads all of it
FRAME_THUMBNAIL_SIZE = (96, 64)
THUMBNAIL = {"thumbnail": "a tiny RGB copy, to find near-duplicates and what moves"}

Batch = list[tuple[Input, Span]]
Spans = dict[str, tuple[Input, Span]]
"""By key."""


class InputsLost(ColocError):
    """Some files went away or changed after they were hashed. Nothing was cached for them."""

    def __init__(self, errors: Mapping[str, Unreachable]) -> None:
        super().__init__(errors)
        self.errors = errors

    def __str__(self) -> str:
        path, error = next(iter(self.errors.items()))
        return f"Its files do not stay as they were ({path}: {error}). Run the same command again."


def run(
    job: Job,
    workers: Workers = INLINE,
    shard_index: ShardIndex | None = None,
    progress: Progress | None = None,
) -> None:
    shard_index, progress = shard_index or ShardIndex(), progress or Progress({})
    inputs = list(index.first_by_content(index.load(job)).values())
    contents, spans = find_spans(job, inputs, workers)
    total = _count_images(list(spans.values()))
    progress.update(job.label, 0, total)
    found = store(job, spans, workers, shard_index, progress, job.label)
    progress.update(job.label, total, total)
    images.save(job, images.list_images(contents, found, job.shards, workers))


def find_spans(
    job: Job, inputs: Sequence[Input], workers: Workers
) -> tuple[dict[str, Content], Spans]:
    """What each file consists of, by fingerprint, and all the spans."""
    videos = chunks([one for one in inputs if one.kind != "image"], VIDEOS_A_TASK)
    counted = {
        key: it
        for part in workers.map(_split, videos, job=replace(job, candidates=None))
        for key, it in part.items()
    }
    contents, spans = {}, Spans()
    for one in inputs:
        own, reason = counted.get(one.fingerprint) or ([Span(one.item(job.run))], "")
        keyed = {span.key(one.fingerprint): (one, span) for span in own}
        contents[one.fingerprint] = Content(list(keyed), reason)
        spans |= keyed
    return contents, spans


def store(
    job: Job, spans: Spans, workers: Workers, shard_index: ShardIndex, progress: Progress, user: str
) -> dict[str, str]:
    """Extract the spans that no shard holds. Return each one's shard, which `user` now holds."""
    found: dict[str, str] = {}
    while len(found) < len(spans):  # again only if another class has failed on shared files
        with shard_index.claim(job.shards, spans) as new:
            _extract_all([spans[key] for key in new], job, workers, shard_index, progress)
        found = shard_index.find(user, spans)
    return found


def stored_arrays(job: Job) -> dict[str, str]:
    """The meaning of each array in a shard."""
    return {name: stored.meaning for name, stored in job.recipe.stored.items()} | THUMBNAIL


def _split(videos: Sequence[Input], job: Job) -> dict[str, tuple[list[Span], str]]:
    """By fingerprint, each video's spans, or why it has none."""
    found = {}
    for one in videos:
        try:
            found[one.fingerprint] = _spans(one, job)
        except Unreachable as error:
            raise InputsLost({one.path: error}) from None
    return found


def _spans(one: Input, job: Job) -> tuple[list[Span], str]:
    item = one.item(job.run)
    examples = [it.frame for it in job.examples if it.fingerprint == one.fingerprint and it.frame]
    try:
        return split(item, job.settings.frame_step, SPAN_FRAMES, examples), ""
    except Unreachable:
        raise
    except Unreadable as error:
        if fingerprint(item) != one.fingerprint:
            raise Changed("it changed while it was read") from None
        return [], str(error)


def _extract_all(
    spans: Batch, job: Job, workers: Workers, shard_index: ShardIndex, progress: Progress
) -> None:
    # A small run is cut finer, to keep every worker busy.
    share = max(progress.images()[1], 1) / max(progress.threads, 1)
    batches = _batches(spans, min(SHARD_IMAGES, math.ceil(share / 4)))
    lost: dict[str, Unreachable] = {}
    for shard, counts, errors in workers.imap(_extract, batches, job=job.without_boxes()):
        shard_index.add(shard, counts)
        progress.add_extracted(job.label, sum(counts.values()))
        lost |= errors
    if lost:
        raise InputsLost(lost)


def _count_images(spans: Batch) -> int:
    return sum(1 if span.frames is None else len(span.frames) for _, span in spans)


def _batches(spans: Batch, most: int) -> list[Batch]:
    """Batches of equal size, as far as spans allow, and of about `most` images or fewer."""
    total, done, batches = _count_images(spans), 0, dict[int, Batch]()
    for span in spans:
        batches.setdefault(done * math.ceil(total / most) // total, []).append(span)
        done += _count_images([span])
    return list(batches.values())


def _extract(spans: Batch, job: Job) -> tuple[str, dict[str, int], dict[str, Unreachable]]:
    """Write one shard. Return its name, the images under each key, and the access errors."""
    stored, arrays, lost = {}, [], {}
    paths = [span.item.path for _, span in spans]
    for (one, span), fetched in zip(spans, prefetch(paths), strict=True):
        pictures, own, reason = [], [], ""
        try:
            for picture in decode(span, job.recipe.side, one.fingerprint, fetched):
                own.append(job.recipe.extract(picture.pixels) | {"thumbnail": _thumbnail(picture)})
                pictures.append((picture.width, picture.height, picture.frame, picture.after_cut))
        except Unreachable as error:
            lost[one.path] = error
            continue
        except Unreadable as error:
            reason = str(error)
        stored[span.key(one.fingerprint)] = StoredSpan(pictures, reason)
        arrays += own
    shard = job.shards.write(stored, arrays, stored_arrays(job)) if stored else ""
    return shard, {key: len(it.pictures) for key, it in stored.items()}, lost


def _thumbnail(picture: Picture) -> NDArray:
    size = THUMBNAIL_SIZE if picture.frame is None else FRAME_THUMBNAIL_SIZE
    return cv2.resize(picture.pixels, size, interpolation=cv2.INTER_AREA)
