"""Stage 4: find each image's candidate boxes and their features, block by block."""

from coloc_dist.boxes import Boxes
from coloc_dist.recipes.interface import Arrays, Block, Features, Proposal
from coloc_dist.stages import images, index, windows
from coloc_dist.stages.blocks import cut_blocks
from coloc_dist.stages.job import Job
from coloc_dist.store.shards import Shards
from coloc_dist.workers import INLINE, Workers

BLOCKS_A_TASK = 1
MEANINGS = {
    "xyxy": "`(boxes, 4)`: the candidates, in fractions of their images",
    "offsets": "`(images + 1,)`: where each image's candidates start",
    "score": "the confidence in a candidate if it is chosen",
    "prior": "the belief in a candidate before the joint choice",
    "instance": "whether a candidate may be a further instance",
    "evidence": "how much an image seems to hold the object",
    "box_features": "`(boxes, d)`: what each candidate shows",
    "image_features": "`(images, d)`: what each image shows",
}


def run(job: Job, workers: Workers = INLINE) -> None:
    listed, inputs = images.load(job), index.first_by_content(index.load(job))
    blocks = cut_blocks(job, listed, windows.zooms(job, "propose", listed, inputs))
    class_model = job.files.read_arrays("fit")
    written = workers.map(_propose, blocks, job=job.without_boxes(), class_model=class_model)
    job.files.write_json("propose", written)
    windows.remove_unused(job)


def load(job: Job, shard: str) -> Proposal:
    """One block's. The stage's file lists the shards."""
    [arrays] = _shards(job).read([(shard, 0)], MEANINGS)
    features = [Features(arrays.pop(name)) for name in ("box_features", "image_features")]
    evidence = arrays.pop("evidence")
    return Proposal(Boxes.from_arrays(arrays), evidence, *features)


def _propose(block: Block, job: Job, class_model: Arrays) -> str:
    proposal = job.recipe.propose(block, class_model)
    arrays = proposal.candidates.arrays | {
        "evidence": proposal.evidence,
        "box_features": proposal.box_features.vectors,
        "image_features": proposal.image_features.vectors,
    }
    return _shards(job).write({}, [arrays], MEANINGS)


def _shards(job: Job) -> Shards:
    return Shards(job.files.subfolder("propose"))
