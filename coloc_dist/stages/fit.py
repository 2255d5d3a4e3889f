"""Stage 3: reduce a class to the few small arrays that describe its object."""

from coloc_dist.recipes.interface import Arrays
from coloc_dist.stages import images, index, negatives, prompt, windows
from coloc_dist.stages.blocks import cut_blocks
from coloc_dist.stages.job import Job
from coloc_dist.workers import INLINE, Workers

BLOCKS_A_TASK = 1


def run(job: Job, workers: Workers = INLINE) -> None:
    job.files.write_arrays("fit", job.class_model or _fit(job, workers))


def _fit(job: Job, workers: Workers) -> Arrays:
    listed, inputs = images.load(job), index.first_by_content(index.load(job))
    blocks = cut_blocks(job, listed, windows.zooms(job, "fit", listed, inputs))
    model = job.recipe.fit(prompt.with_boxes(job, listed, blocks), negatives.load(job), workers)
    if job.prompt:  # it is for the class's record, and is no part of the model
        job.files.write_json("prompt", float(model.pop("prompt_weight", 0)))
    return model
