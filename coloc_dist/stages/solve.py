"""Stage 5: choose one candidate in each image, for the whole class jointly."""

from dataclasses import asdict
from operator import itemgetter

import numpy as np

from coloc_dist.model import choose, pose
from coloc_dist.model.doubts import two_kinds
from coloc_dist.model.embedding import Features
from coloc_dist.model.temporal import position_and_size
from coloc_dist.recipes.interface import Block, Candidates
from coloc_dist.stages import images, propose
from coloc_dist.stages.blocks import cut_blocks
from coloc_dist.stages.job import Job
from coloc_dist.workers import INLINE, Workers

BLOCKS_A_TASK = 4  # up to here, a product with H takes less than a round trip
MOST_GAPS = 200  # that are recorded; `away` takes thousands of rounds


def run(job: Job, workers: Workers = INLINE) -> None:
    listed = images.load(job)
    loaded = workers.keep(_load, job.files.read_json("propose"), cut_blocks(job, listed), job=job)
    problem = pose(
        workers.map(itemgetter(0), loaded),
        workers.keep(itemgetter(1), loaded),
        workers.keep(itemgetter(2), loaded),
        listed.shots,
        listed.groups,
        job.settings,
        workers,
        job.temporal_similarity or position_and_size,
    )
    choice = choose(problem, job.settings, workers)
    gaps = choice.result.gaps
    solution = {
        "selected": choice.selected,
        "present": choice.present,
        "outsider": choice.outsider,
        "outsider_alone": [] if choice.outsider_alone is None else choice.outsider_alone,
        "two_kinds": two_kinds(problem, choice, listed.groups, workers),
        "gap": choice.result.gap,
        "rounds": choice.result.rounds,
        "gaps": gaps[:: len(gaps) // MOST_GAPS + 1],
    }
    arrays = asdict(problem.candidates) | solution
    job.files.write_arrays("solve", {name: np.asarray(value) for name, value in arrays.items()})


def _load(shard: str, block: Block, job: Job) -> tuple[Candidates, Features, Features]:
    """A block's candidates, their features, and those of its images."""
    candidates, of_boxes, of_images = propose.load(job, shard)
    box_histograms, image_histograms = job.recipe.histograms(block, candidates)
    return candidates, Features(of_boxes, box_histograms), Features(of_images, image_histograms)
