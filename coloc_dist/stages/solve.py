"""Stage 5: for the whole class jointly, choose a box in each image, and score every box."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, offsets_of
from coloc_dist.model.agreement import Profile, learn
from coloc_dist.model.choice import select_boxes
from coloc_dist.model.diagnostics import two_kinds
from coloc_dist.model.instances import beliefs, probabilities, support, trust
from coloc_dist.model.problem import build_problem
from coloc_dist.model.temporal import position_and_size
from coloc_dist.recipes.interface import Block, Proposal
from coloc_dist.stages import images, propose
from coloc_dist.stages.blocks import cut_blocks, examples_of
from coloc_dist.stages.images import ImageList
from coloc_dist.stages.job import Job
from coloc_dist.workers import INLINE, Workers

BLOCKS_A_TASK = 4  # up to here, a product with H takes less time than a round trip to the workers
MAX_GAPS = 200  # recorded for a class; `away` takes thousands of rounds


class Judged(NamedTuple):
    """All of a class's detections, before the joint choice."""

    boxes: Boxes
    profile: Profile
    agreement: NDArray
    support: NDArray
    """For the candidates among them."""


def run(job: Job, workers: Workers = INLINE) -> None:
    listed = images.load(job)
    shards, measure = job.files.read_json("propose"), job.temporal_similarity or position_and_size
    proposals = workers.persist(_load, shards, cut_blocks(job, listed), job=job.without_boxes())
    found = judged(job, listed, proposals, workers) if job.settings.finds_instances else None
    shots, groups, gains = listed.shots, listed.groups, found.support if found else 0
    problem = build_problem(proposals, shots, groups, job.settings, workers, measure, gains)
    choice = select_boxes(problem, job.settings, workers)
    gaps, boxes = choice.solution.gaps, problem.candidates
    places = choice.selected - boxes.offsets[:-1]
    if found:
        chosen = (found.boxes.offsets[:-1] + places)[choice.present]
        scores = probabilities(found.boxes, chosen, found.agreement, found.profile)
        boxes = replace(found.boxes, score=scores)
    outputs = {
        "prior": problem.candidates.data["prior"],
        "candidates": problem.candidates.counts,
        "selected": boxes.offsets[:-1] + places,
        "present": choice.present,
        "outsider": choice.outsider,
        "outsider_alone": [] if choice.outsider_alone is None else choice.outsider_alone,
        "two_kinds": two_kinds(problem, choice, listed.groups, workers),
        "converged": choice.solution.stopped != "max_rounds",
        "gap": choice.solution.gap,
        "rounds": choice.solution.rounds,
        "gaps": gaps[:: len(gaps) // MAX_GAPS + 1],
    }
    arrays = boxes.arrays | outputs | (found.profile._asdict() if found else {})
    job.files.write_arrays("solve", {name: np.asarray(value) for name, value in arrays.items()})


def judged(job: Job, listed: ImageList, proposals: Sequence[Proposal], workers: Workers) -> Judged:
    """By what these images have in common, or else by what the applied run has learned."""
    parts = workers.map(attrgetter("detections"), proposals)
    counts = np.concatenate(workers.map(attrgetter("candidates.counts"), proposals))
    boxes, examples = Boxes.concatenate(parts), examples_of(job, listed.images)
    sizes = np.array([(image.width, image.height) for image in listed.images])
    rows, lengths = beliefs(boxes, examples, sizes, listed.groups), [len(it) for it in parts]
    appearances = workers.persist(attrgetter("appearances"), proposals)
    if job.class_model:
        profile, sides = (
            Profile.read(job.class_model),
            np.split(rows.sides, np.cumsum(lengths)[:-1]),
        )
        agreement = np.concatenate(workers.map(profile.agreement, appearances, sides))
    else:
        profile, agreement = learn(appearances, lengths, rows, workers)
        profile = profile._replace(
            trust=np.array(trust(boxes.score, float(profile.coherence)), np.float32),
            has_examples=np.array(any(it is not None and len(it) for it in examples)),
        )
        agreement[:, 0] *= job.settings.discriminability > 0
        agreement[:, 1:] *= job.settings.similarity > 0
    gains = support(agreement[boxes.places < counts[boxes.image_of]])
    # Only their order within an image counts, so that they do not decide which images are kept.
    gains -= np.repeat(gains[offsets_of(counts)[:-1]], counts)
    return Judged(boxes, profile, agreement, gains)


def _load(shard: str, block: Block, job: Job) -> Proposal:
    return job.recipe.add_histograms(propose.load(job, shard), block)
