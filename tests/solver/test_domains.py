import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from coloc_dist.solver import OnePerImage, Paths
from coloc_dist.solver.cardinality import prox_masses
from coloc_dist.solver.domains import Oracle
from coloc_dist.workers import INLINE
from tests.solver.programs import random_layout, random_objective

STILLS, SHOTS, MIXED = [1] * 5, [3, 4], [1, 3, 2, 1]


@pytest.mark.parametrize(
    ("lengths", "drop"), [(STILLS, False), (STILLS, True), (SHOTS, False), (MIXED, False)]
)
def test_oracle_equals_brute_force(lengths, drop):
    rng = np.random.default_rng(0)
    for _ in range(25):
        layout = random_layout(rng, lengths, drop=drop)
        cost = rng.normal(0.5, 1, layout.size)
        best = min(layout.selections(), key=lambda boxes: cost[list(boxes)].sum())
        assert tuple(layout.domain().cheapest(cost)) == best


@pytest.mark.parametrize("lengths", [SHOTS, MIXED])
def test_oracle_over_shots_with_keep_solves_the_linear_program(lengths):
    rng = np.random.default_rng(1)
    for _ in range(20):
        layout = random_layout(rng, lengths, drop=True)
        cost, selections = rng.normal(0.5, 1, layout.size), layout.selections()
        vertex = Oracle(layout.domain(), INLINE)(cost)
        value = cost[vertex.boxes] @ vertex.masses
        assert value == pytest.approx(cost @ layout.optimum(np.zeros((layout.size,) * 2), cost))
        assert value <= min(cost[list(boxes)].sum() for boxes in selections) + 1e-12
        assert tuple(vertex.selected) in selections


def test_a_shot_is_kept_by_its_cost_per_frame():
    edges = sparse.csr_array(([1, 1], ([1, 2], [2, 3])), (4, 4))
    assert Paths([1] * 4, edges, keep=1).cheapest([2, 1, 1, 1]).tolist() == [1, 2, 3]


@pytest.mark.parametrize("lengths", [[1] * 6, [5, 2]])
def test_prox_steps_reach_the_minimum_and_leave_their_state_alone(lengths):
    rng = np.random.default_rng(2)
    layout = random_layout(rng, lengths, most_boxes=6)
    H, cost = random_objective(rng, layout.size)
    [chunk] = layout.domain().chunks
    state = None
    for _ in range(8):
        arguments = cost[chunk.boxes], H.diagonal()[chunk.boxes], state
        shares, state = chunk.polytope.prox_step(*arguments)
        assert np.array_equal(shares, chunk.polytope.prox_step(*arguments)[0])
    assert shares == pytest.approx(layout.optimum(H * np.eye(len(H)), cost)[chunk.boxes], abs=1e-5)


def test_prox_masses_are_the_minimum():
    rng = np.random.default_rng(3)
    for _ in range(20):
        layout = random_layout(rng, [1, 4, 2, 1, 3], most_boxes=1, drop=True)
        cost, curvature = rng.normal(size=5), rng.uniform(0.01, 2, 5)
        lengths = layout.lengths
        H, c = np.diag((curvature / lengths).repeat(lengths)), (cost / lengths).repeat(lengths)
        masses = prox_masses(cost, curvature, lengths, layout.keep)
        assert masses.repeat(lengths) == pytest.approx(layout.optimum(H, c), abs=1e-5)


def test_stored_zeros_are_not_edges():
    edges = sparse.csr_array(([0.0, 0.7], ([0, 1], [2, 3])), (4, 4))
    assert Paths([2, 2], edges).cheapest([0, 1, 0, 1]).tolist() == [1, 3]
    assert edges.nnz == 2


def joining(*pairs):
    return sparse.coo_array((np.ones(len(pairs)), np.transpose(pairs)), (6, 6))


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (joining((0, 2), (3, 4)), "No path runs through the shot of images 0 to 2"),
        (joining((0, 4)), r"edge \(0, 4\) does not lead"),
        (joining((0, 2), (2, 0)), r"edge \(2, 0\) does not lead"),
        (joining((0, 2)) * np.nan, "NaN"),
        (sparse.eye_array(5), r"shape \(5, 5\)"),
    ],
)
def test_bad_edges_are_refused(edges, message):
    with pytest.raises(ValueError, match=message):
        Paths([2, 2, 2], edges)


@pytest.mark.parametrize("counts", [[], [2, 0], [2, -1], [1.5], [[2, 2]], 3])
def test_bad_counts_are_refused(counts):
    with pytest.raises(ValueError, match="counts must"):
        OnePerImage(counts)


@pytest.mark.parametrize("keep", [-1, 3, 0.8, np.nan, "1"])
def test_a_bad_keep_is_refused(keep):
    with pytest.raises(ValueError, match="keep must"):
        OnePerImage([2, 2], keep)


def test_images_alone_do_not_load_numba():
    script = (
        "import sys; from coloc_dist.solver import *;"
        "minimize([[1]], [0], OnePerImage([1])); sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
