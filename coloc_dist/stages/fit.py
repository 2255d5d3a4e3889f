"""Stage 3: reduce a class to the few small arrays that describe its object."""

from coloc_dist.stages import images
from coloc_dist.stages.blocks import cut_blocks
from coloc_dist.stages.job import Job
from coloc_dist.workers import INLINE, Workers

BLOCKS_A_TASK = 1


def run(job: Job, workers: Workers = INLINE) -> None:
    model = job.class_model or job.recipe.fit(cut_blocks(job, images.load(job)), workers)
    job.files.write_arrays("fit", model)
