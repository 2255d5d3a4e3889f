"""The oracles and proximal steps, mapped over real worker processes."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from coloc_dist.cluster.clients import embedded
from coloc_dist.cluster.tasks import DaskWorkers
from coloc_dist.solver import Paths, minimize
from coloc_dist.solver.domains import CHUNK_IMAGES
from coloc_dist.stages.images import BLOCK_IMAGES
from coloc_dist.stages.solve import BLOCKS_A_TASK

BOXES = 3


@pytest.fixture(scope="module")
def client():
    with embedded(2, dashboard=False) as client:
        yield client


@dataclass(frozen=True)
class Logged:
    """A chunk's polytope that notes which process calls it."""

    polytope: object
    log: Path

    def lmo(self, cost):
        self._note("lmo")
        return self.polytope.lmo(cost)

    def prox_step(self, *arguments):
        self._note("prox_step")
        return self.polytope.prox_step(*arguments)

    def _note(self, call):
        with self.log.open("a") as file:
            file.write(f"{call} {os.getpid()}\n")


def random_program(lengths):
    """H, c and the edges for stills and shots of these lengths."""
    rng = np.random.default_rng(0)
    shots = np.arange(len(lengths)).repeat(lengths)
    steps = (rng.random((len(shots) - 1, BOXES, BOXES)) < 0.5) | np.eye(BOXES, dtype=bool)
    frame, a, b = (steps & (shots[1:] == shots[:-1])[:, None, None]).nonzero()
    size, tails, heads = BOXES * len(shots), BOXES * frame + a, BOXES * (frame + 1) + b
    edges = sparse.csr_array((np.ones(len(a)), (tails, heads)), (size, size))
    factor = sparse.csr_array((rng.normal(size=2 * size), rng.integers(size, size=(2, 2 * size))))
    factor.resize(size, size)
    return factor @ factor.T + sparse.eye_array(size), rng.random(size), edges


@pytest.mark.parametrize("method", ["blockwise", "away"])
@pytest.mark.parametrize("keep", [None, 500])
@pytest.mark.parametrize(
    "lengths", [[1] * 600, [20] * 30, [1, 1, 8] * 60], ids=["stills", "shots", "mixed"]
)
def test_workers_run_the_oracle_and_give_the_inline_result(client, tmp_path, lengths, keep, method):
    H, c, edges = random_program(lengths)
    domain = Paths([BOXES] * sum(lengths), edges, keep)
    inline = minimize(H, c, domain, method=method, max_rounds=5)

    logs = [tmp_path / str(i) for i in range(len(domain.chunks))]
    domain.chunks = [
        replace(chunk, polytope=Logged(chunk.polytope, log))
        for chunk, log in zip(domain.chunks, logs, strict=True)
    ]
    mapped = minimize(H, c, domain, method=method, max_rounds=5, workers=DaskWorkers(client))
    np.testing.assert_equal(vars(mapped), vars(inline))

    workers = set(client.run(os.getpid).values()) - {os.getpid()}
    assert len(logs) == 2
    for log in logs:
        calls, pids = zip(*map(str.split, log.read_text().splitlines()), strict=True)
        assert set(map(int, pids)) <= workers
        assert calls.count("lmo") >= mapped.rounds == 5
        assert ("prox_step" in calls) == (method == "blockwise")


def test_a_chunk_is_as_large_as_a_class_that_one_task_solves():
    assert CHUNK_IMAGES == BLOCKS_A_TASK * BLOCK_IMAGES
