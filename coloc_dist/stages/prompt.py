"""Before `fit`: a detector looks for the user's prompt in a sample of the class's images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from coloc_dist.errors import Unreachable
from coloc_dist.io import read_pictures
from coloc_dist.pretrained import owlvit
from coloc_dist.recipes.interface import Block
from coloc_dist.stages import images, index
from coloc_dist.stages.blocks import examples_of
from coloc_dist.stages.extract import InputsLost
from coloc_dist.stages.images import Image, ImageList
from coloc_dist.stages.job import Job
from coloc_dist.store.names import digest
from coloc_dist.store.prompts import read_boxes, write_boxes
from coloc_dist.store.stage_files import Damaged
from coloc_dist.workers import INLINE, Workers

IMAGES = 24  # that the detector sees; each costs about as much as ten of the class's others


def run(job: Job, workers: Workers = INLINE) -> None:
    """Only images whose boxes are not cached are decoded, and the model is loaded only for them."""
    if job.prompt is None:
        return
    listed, inputs = images.load(job), index.first_by_content(index.load(job))
    new = [listed.images[i] for i in sample(listed) if not _is_cached(job, listed.images[i])]
    workers.map(_detect, new, [inputs[it.fingerprint] for it in new], job=job.without_boxes())


def with_boxes(job: Job, listed: ImageList, blocks: Sequence[Block]) -> Sequence[Block]:
    """The blocks, with what the detector found in those images that are no examples."""
    if job.prompt is None:
        return blocks
    examples = examples_of(job, listed.images)
    unboxed = (i for i in sample(listed) if examples[i] is None)
    found = {i: read_boxes(job.run, _key(job, listed.images[i])) for i in unboxed}
    return [
        replace(block, prompted={i - start: it for i, it in found.items() if start <= i < end})
        for block, start, end in zip(blocks, listed.bounds, listed.bounds[1:], strict=False)
    ]


def sample(listed: ImageList) -> list[int]:
    """Ascending indices, chosen by hash, so that a few more images change few of them.

    Each photo or video gives one image before any gives a second.
    """
    hashes = [digest([it.fingerprint, it.frame]) for it in listed.images]
    taken, turns = Counter[int](), {}
    for i in sorted(range(len(hashes)), key=hashes.__getitem__):
        turns[i] = taken[listed.groups[i]]
        taken[listed.groups[i]] += 1
    return sorted(sorted(turns, key=turns.__getitem__)[:IMAGES])


def _key(job: Job, image: Image) -> str:
    assert job.prompt
    return digest([job.prompt.key, image.fingerprint, image.frame])


def _is_cached(job: Job, image: Image) -> bool:
    try:
        read_boxes(job.run, _key(job, image))
    except Damaged:
        return False
    return True


def _detect(image: Image, file: index.Input, job: Job) -> None:
    assert job.prompt
    path, frames = file.item(job.run).path, None if image.frame is None else [image.frame]
    try:
        # At twice the model's side, the short side of most images keeps enough pixels too.
        [picture] = read_pictures(path, frames, 2 * owlvit.SIDE, file.fingerprint)
    except Unreachable as error:
        raise InputsLost({file.path: error}) from None
    found = owlvit.detect(picture.pixels, job.prompt.text, job.prompt.weights, job.settings.device)
    write_boxes(job.run, _key(job, image), found)
