"""From a class's shards to its published tables. It runs in one task, or drives the cluster."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from coloc_dist.errors import ColocError
from coloc_dist.model import Choice, choose, pose
from coloc_dist.model.doubts import doubts
from coloc_dist.pipeline.blocks import cut_blocks
from coloc_dist.pipeline.extraction import Input
from coloc_dist.pipeline.job import Job
from coloc_dist.pipeline.layout import Layout, lay_out
from coloc_dist.pipeline.results import box_tables, skipped_tables
from coloc_dist.recipes.interface import Arrays, Candidates, Proposal
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Run
from coloc_dist.workers import INLINE, Workers

BLOCKS_SOLVED_IN_ONE_TASK = 4  # up to here, a product with H takes less than a round trip


def solve_class(
    job: Job, inputs: Sequence[Input], keys: Mapping[str, Sequence[str]], workers: Workers = INLINE
) -> ClassRecord:
    """`keys` lists the class's spans by the shard that holds them."""
    seconds: dict[str, float] = {}
    with timed(seconds, "propose"):
        layout = lay_out(inputs, keys, job.shards, workers)
    record = ClassRecord(label=job.label, state="done", skipped=len(layout.skipped))
    tables = skipped_tables(job.label, layout)
    if not layout.images:
        _publish(job, tables, {})
        return record.model_copy(update={"doubts": ["none of its files could be read"]})

    with timed(seconds, "propose"):
        blocks = cut_blocks(layout, job)
        learned = job.guidance.learned
        if learned is None:
            learned = job.recipe.learn(blocks, workers)
        proposals = workers.keep(job.recipe.propose, blocks, learned=learned)
        workers.map(type, proposals)  # waits for them, so that the time is booked here
    with timed(seconds, "solve"):
        if len(blocks) <= BLOCKS_SOLVED_IN_ONE_TASK:
            [solved] = workers.map(_solve, [proposals], layout=layout, job=job)
        else:
            solved = _solve(proposals, layout, job, workers)
    candidates, choice, signs = solved
    with timed(seconds, "publish"):
        given = np.array([boxes is not None for block in blocks for boxes in block.examples])
        tables |= box_tables(job.label, layout, candidates, choice, given)
        _publish(job, tables, learned)

    first = tables["boxes"]["rank"].to_numpy() == 0
    figures = {
        "images": int(first.sum()),
        "absent": int((~tables["boxes"]["present"].to_numpy())[first].sum()),
        "mean_score": float(tables["boxes"]["score"].to_numpy()[first].mean()),
        "doubts": signs,
        "gap": float(choice.result.gap),
        "rounds": choice.result.rounds,
        "gaps": _thinned(choice.result.gaps),
        "seconds": seconds,
    }
    return record.model_copy(update=figures)


@contextmanager
def timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = round(seconds.get(stage, 0) + time.perf_counter() - start, 3)


def _solve(
    proposals: Sequence[Proposal], layout: Layout, job: Job, workers: Workers = INLINE
) -> tuple[Candidates, Choice, list[str]]:
    measure = job.guidance.temporal_similarity
    problem = pose(proposals, layout.shots, layout.groups, job.settings, workers, measure)
    choice = choose(problem, job.settings, workers)
    signs = doubts(problem, choice, layout.groups, job.settings.doubtful_score, workers)
    return problem.candidates, choice, signs


def _publish(job: Job, tables: Mapping, learned: Arrays) -> None:
    if Run.open(str(job.run.folder)).settings != job.run.settings:
        raise ColocError(
            f"A run with other settings has taken over {job.run.folder}. Give each its own --out."
        )
    job.run.save_learned(job.label, learned)
    # The boxes go last: whoever sees them finds the rest.
    job.run.publish(job.label, dict(sorted(tables.items(), key=lambda it: it[0] == "boxes")))


def _thinned(gaps: Sequence[float]) -> list[float]:
    """`away` takes thousands of rounds, more than a record should hold."""
    return [float(gap) for gap in gaps[:: len(gaps) // 200 + 1]]
