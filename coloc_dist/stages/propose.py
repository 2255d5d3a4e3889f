"""Stage 4: find each image's candidate boxes and their features, block by block."""

from dataclasses import replace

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
    "evidence": "how much an image seems to hold the object",
    "box_features": "`(boxes, d)`: what each candidate shows",
    "image_features": "`(images, d)`: what each image shows",
}
DETECTIONS = {
    "detection_xyxy": "every box found, of which the candidates are each image's first",
    "detection_score": "the recipe's confidence in a detection",
    "detection_offsets": "where each image's detections start",
    "appearances": "`(detections, d)`: what each detection shows",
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
    meanings = MEANINGS | DETECTIONS if job.settings.finds_instances else MEANINGS
    [arrays] = _shards(job).read([(shard, 0)], meanings)
    features = [Features(arrays[name]) for name in ("box_features", "image_features")]
    candidates = Boxes.from_arrays({it: arrays[it] for it in ("xyxy", "score", "offsets", "prior")})
    proposal = Proposal(candidates, arrays["evidence"], features[0], features[1])
    if not job.settings.finds_instances:
        return proposal
    xyxy, score, offsets, appearances = (arrays[name] for name in DETECTIONS)
    return replace(proposal, detections=Boxes(xyxy, score, offsets), appearances=appearances)


def _propose(block: Block, job: Job, class_model: Arrays) -> str:
    proposal = job.recipe.propose(block, class_model)
    arrays = proposal.candidates.arrays | {
        "evidence": proposal.evidence,
        "box_features": proposal.box_features.vectors,
        "image_features": proposal.image_features.vectors,
    }
    found = proposal.detections
    if found is None or proposal.appearances is None:
        return _shards(job).write({}, [arrays], MEANINGS)
    columns = found.xyxy, found.score, found.offsets, proposal.appearances
    arrays |= dict(zip(DETECTIONS, columns, strict=True))
    return _shards(job).write({}, [arrays], MEANINGS | DETECTIONS)


def _shards(job: Job) -> Shards:
    return Shards(job.files.subfolder("propose"))
