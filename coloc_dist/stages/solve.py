"""Stage 5: for the whole class jointly, choose a box in each image, and score every box."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes
from coloc_dist.model.agreement import agreement, coherence
from coloc_dist.model.choice import select_boxes
from coloc_dist.model.diagnostics import two_kinds
from coloc_dist.model.instances import beliefs, probabilities, trust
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


def run(job: Job, workers: Workers = INLINE) -> None:
    listed = images.load(job)
    shards, measure = job.files.read_json("propose"), job.temporal_similarity or position_and_size
    proposals = workers.persist(_load, shards, cut_blocks(job, listed), job=job.without_boxes())
    problem = build_problem(proposals, listed.shots, listed.groups, job.settings, workers, measure)
    choice = select_boxes(problem, job.settings, workers)
    gaps, boxes = choice.solution.gaps, problem.candidates
    places = choice.selected - boxes.offsets[:-1]
    if job.settings.finds_instances:
        boxes = _instances(job, listed, proposals, places, choice.present, workers)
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
    arrays = boxes.arrays | outputs
    job.files.write_arrays("solve", {name: np.asarray(value) for name, value in arrays.items()})


def _instances(
    job: Job,
    listed: ImageList,
    proposals: Sequence[Proposal],
    places: NDArray,
    present: NDArray,
    workers: Workers,
) -> Boxes:
    """All detections, with probabilities for scores. `places` has each image's chosen one."""
    parts = workers.map(attrgetter("detections"), proposals)
    boxes = Boxes.concatenate(parts)
    is_chosen = np.zeros(len(boxes))
    is_chosen[boxes.offsets[:-1] + places] = present
    if not job.settings.discriminability:  # each image then stands alone
        return replace(boxes, score=probabilities(boxes.score, np.zeros(len(boxes)), is_chosen))
    sizes = np.array([(image.width, image.height) for image in listed.images])
    rows = beliefs(boxes, examples_of(job, listed.images), sizes, listed.groups)
    appearances = workers.persist(attrgetter("appearances"), proposals)
    lengths, chosen = [len(part) for part in parts], np.flatnonzero(is_chosen)
    agrees = agreement(appearances, lengths, rows, workers)
    one_a_group = chosen[np.unique(rows.groups[chosen], return_index=True)[1]]
    alike = coherence(appearances, lengths, np.isin(np.arange(len(boxes)), one_a_group), workers)
    scores = probabilities(boxes.score, agrees, is_chosen)
    return replace(boxes, score=trust(boxes.score, alike) * scores)


def _load(shard: str, block: Block, job: Job) -> Proposal:
    return job.recipe.add_histograms(propose.load(job, shard), block)
