import copy
import pickle

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from coloc_dist.solver import OnePerImage, Paths, domains, minimize
from coloc_dist.solver.away import ActiveSet
from coloc_dist.solver.domains import Oracle
from coloc_dist.workers import INLINE
from tests.solver.programs import random_layout, random_objective

methods = pytest.mark.parametrize("method", ["blockwise", "away"])
layouts = pytest.mark.parametrize("lengths", [[1] * 4, [3, 3], [1, 3, 2]], ids=str)
drops = pytest.mark.parametrize("drop", [False, True])


def f(H, c, z):
    return z @ H @ z + c @ z


class Operator:
    def __init__(self, matrix, image_diagonal=None):
        self.matrix, self.image_diagonal, self.passes = matrix, image_diagonal, 0

    def diagonal(self):
        return self.matrix.diagonal()

    def __matmul__(self, vectors):
        self.passes += 1
        return self.matrix @ vectors


@methods
@layouts
@drops
def test_the_optimum_is_clarabels_and_its_rounding_is_feasible(method, lengths, drop):
    rng = np.random.default_rng(0)
    for _ in range(4):
        layout = random_layout(rng, lengths, drop=drop)
        H, c = random_objective(rng, layout.size)
        result = minimize(H, c, layout.domain(), method=method, tol=1e-7)
        assert result.stopped == "tolerance"
        assert result.relaxed == pytest.approx(layout.optimum(H, c), abs=1e-4)
        assert result.value == pytest.approx(f(H, c, result.relaxed))
        assert result.gradient == pytest.approx(2 * H @ result.relaxed + c)

        assert tuple(result.selected) in layout.selections()
        rounded = np.isin(np.arange(layout.size), result.selected) * 1.0
        nearest = np.isin(np.arange(layout.size), result.nearest)
        assert result.rounded_value == pytest.approx(f(H, c, rounded))
        assert result.rounded_value <= f(H, c, nearest * 1.0) + 1e-12
        assert tuple(result.nearest) in layout.selections()
        if not drop or max(lengths) == 1:  # whole shots under `keep` are a knapsack
            distances = 1 - 2 * result.relaxed
            least = min(distances[list(boxes)].sum() for boxes in layout.selections())
            assert distances[result.nearest].sum() == pytest.approx(least)


@methods
@layouts
@drops
def test_the_gap_bounds_the_error_of_a_feasible_point_at_any_round(method, lengths, drop):
    rng = np.random.default_rng(1)
    for rounds in 1, 2, 3, 5, 8:
        layout = random_layout(rng, lengths, most_boxes=4, drop=drop)
        H, c = random_objective(rng, layout.size)
        result = minimize(H, c, layout.domain(), method=method, max_rounds=rounds)
        error = result.value - f(H, c, layout.optimum(H, c))
        assert -1e-8 <= error <= result.gap * abs(result.value) + 1e-8
        assert result.relaxed.min() >= 0 and layout.distance(result.relaxed) < 1e-4
        assert tuple(result.selected) in layout.selections()


HARD = {
    "zero H": lambda H, c: (0 * H, c),
    "zero c": lambda H, c: (H, 0 * c),
    "both zero": lambda H, c: (0 * H, 0 * c),
    "zero rows": lambda H, c: (H * np.outer(c > 0.5, c > 0.5), c),
    "large c": lambda H, c: (H, 1e9 * c),
    "negative c": lambda H, c: (H, c - 2),
    "tiny": lambda H, c: (1e-30 * H, 1e-30 * c),
    "huge": lambda H, c: (1e30 * H, 1e30 * c),
    "rank 2": lambda H, c: (H[:, :2] @ H[:2], c),
    "one steep direction": lambda H, c: (H + 10 * np.outer(c, c), c),
}


@pytest.mark.parametrize("case", HARD)
@layouts
@drops
def test_degenerate_objectives_converge(case, lengths, drop):
    rng = np.random.default_rng(2)
    layout = random_layout(rng, lengths, most_boxes=5, drop=drop)
    H, c = HARD[case](*random_objective(rng, layout.size))
    result = minimize(H, c, layout.domain())
    scale = max(np.abs(H).max(), np.abs(c).max()) or 1
    optimum = f(H, c, layout.optimum(H / scale, c / scale))
    assert result.gap <= 1e-6
    assert result.value == pytest.approx(optimum, abs=1e-5 * scale)


@methods
def test_an_optimum_of_zero_ends_at_rounding_error(method):
    ring = np.roll(np.eye(6), 1, axis=0) * np.arange(1, 7)
    H = np.diag((ring + ring.T).sum(axis=0)) - ring - ring.T
    result = minimize(H, np.zeros(6), OnePerImage([3, 3]), method=method)
    assert result.stopped != "max_rounds"
    assert result.relaxed == pytest.approx(1 / 3)


def test_an_optimum_on_a_zero_row_of_H_ends_at_rounding_error():
    H = np.zeros((7, 7))
    H[:6, :6], _ = random_objective(np.random.default_rng(0), 6)
    result = minimize(H, np.zeros(7), OnePerImage([3, 3, 1], keep=1))
    assert result.stopped != "max_rounds"
    assert result.selected.tolist() == [6]


@methods
def test_with_keep_0_only_images_that_lower_f_are_kept(method):
    domain = OnePerImage([2, 2], keep=0)
    assert minimize(np.eye(4), [1, 1, 1, -3], domain, method=method).selected.tolist() == [3]
    assert minimize(np.eye(4), [1, 1, 1, 1], domain, method=method).selected.tolist() == []


def test_every_form_of_H_gives_the_same_answer():
    H, c = random_objective(np.random.default_rng(3), 9)
    upper = np.triu(H) + np.triu(H, 1)
    forms = H.tolist(), upper, sparse.coo_matrix(upper), sparse.csc_array(H), Operator(H)
    expected = minimize(H, c, OnePerImage([4, 5]), tol=1e-10).relaxed
    for form in forms:
        relaxed = minimize(form, c, OnePerImage([4, 5]), tol=1e-10).relaxed
        assert relaxed == pytest.approx(expected, abs=1e-8)


@methods
def test_rounds_count_the_passes_over_H(method):
    H, c = random_objective(np.random.default_rng(4), 12)
    H, seen = Operator(H), []
    options = {"method": method, "max_rounds": 4, "progress": lambda *report: seen.append(report)}
    result = minimize(H, c, OnePerImage([6, 6]), **options)
    assert (result.rounds, H.passes, result.stopped) == (4, 5, "max_rounds")
    assert seen == list(enumerate(result.gaps, 1))


@methods
def test_the_oracles_answers_can_beat_the_nearest_vertex(method):
    rng = np.random.default_rng(5)
    domain, wins = OnePerImage([5] * 4), 0
    for _ in range(10):
        H, c = random_objective(rng, 20)
        result = minimize(H, c / 10, domain, method=method, tol=1e-2)
        nearest = np.isin(np.arange(20), result.nearest) * 1.0
        wins += result.rounded_value < f(H, c / 10, nearest) - 1e-9
    assert wins


def test_the_authors_problem_takes_few_rounds(shared_data):
    stored = scipy.io.loadmat(shared_data / "authors-qp" / "aeroplane_data_small.mat")
    result = minimize(stored["A"] / 2, stored["b"].ravel(), OnePerImage([20] * 33))
    assert result.rounds <= 8
    assert result.value == pytest.approx(0.098418577079, rel=1e-9)
    assert result.rounded_value <= 0.122762730541


def test_the_image_diagonal_saves_rounds():
    rng = np.random.default_rng(6)
    (H, c), (M, _) = random_objective(rng, 200), random_objective(rng, 20)
    M = 5 * (M + np.eye(20))
    H = H + np.eye(200) + np.kron(M, np.ones((10, 10)))
    domain = OnePerImage([10] * 20, keep=16)
    told, untold = (minimize(Operator(H, m), c, domain) for m in (M.diagonal(), None))
    assert told.value == pytest.approx(untold.value)
    assert told.rounds <= 16 < untold.rounds


@pytest.mark.parametrize("frames", [10, 1000])
def test_a_long_shot_takes_no_more_rounds(frames):
    rng = np.random.default_rng(7)
    sizes = np.sort(rng.random((frames, 8)))
    steps = np.abs(sizes[:-1, :, None] - sizes[1:, None, :]) < 0.2
    steps |= np.eye(8, dtype=bool)
    frame, a, b = steps.nonzero()
    edges = sparse.csr_array(
        (np.ones(len(a)), (8 * frame + a, 8 * frame + 8 + b)), (8 * frames,) * 2
    )
    H = sparse.csgraph.laplacian(edges + edges.T, normed=True) + sparse.eye_array(8 * frames)
    result = minimize(H, 0.1 * rng.random(8 * frames), Paths([8] * frames, edges), tol=1e-3)
    assert result.rounds <= 8


class Elsewhere:
    """Workers that share nothing with the caller, and run their tasks last to first."""

    maps = 0

    def persist(self, function, *columns):
        rows = pickle.loads(pickle.dumps(list(zip(*columns, strict=True))))
        untouched = copy.deepcopy(rows)
        results = [function(*row) for row in reversed(rows)][::-1]
        np.testing.assert_equal([row[1:] for row in rows], [row[1:] for row in untouched])
        return results

    def map(self, function, *columns):
        self.maps += 1
        return self.persist(function, *columns)


@methods
@drops
def test_workers_change_nothing_and_get_one_map_a_round(method, drop, monkeypatch):
    rng = np.random.default_rng(8)
    layout = random_layout(rng, [1, 4, 1, 1, 2, 1, 5, 3, 1], most_boxes=5, drop=drop)
    H, c = random_objective(rng, layout.size)
    whole = minimize(H, c, layout.domain(), method=method, max_rounds=12)
    monkeypatch.setattr(domains, "CHUNK_IMAGES", 3)
    workers, domain = Elsewhere(), layout.domain()
    mapped = minimize(H, c, domain, method=method, max_rounds=12, workers=workers)
    assert len(domain.chunks) >= 5 and workers.maps == mapped.rounds + 2
    np.testing.assert_equal(vars(mapped), vars(whole))


def test_the_active_set_holds_each_vertex_once_in_two_bytes_an_image():
    rng = np.random.default_rng(9)
    layout = random_layout(rng, [4, 5, 1, 6], most_boxes=5, drop=True)
    oracle = Oracle(layout.domain(), INLINE)
    vertices = [oracle(rng.random(layout.size)) for _ in range(6)]
    active = ActiveSet(oracle.domain, vertices[0])
    for vertex in vertices * 2:
        active.shift(active.find(vertex), 0.1, emptied=False)
    assert [len(record) for record in active.records] == [2 * 16 + 8] * 6
    for cost in rng.normal(size=(10, layout.size)):
        totals = [cost[vertex.boxes] @ vertex.masses for vertex in vertices]
        assert active.away_vertex(cost) == np.argmax(totals)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"H": np.eye(3)}, r"H has shape \(3, 3\), but the domain needs \(4, 4\)"),
        ({"H": sparse.eye_array(4, 5)}, "H has shape"),
        ({"H": np.eye(4) * 1j}, "H must hold real numbers"),
        ({"H": np.eye(4) + np.diag([np.nan], 3)}, "H holds NaN"),
        ({"H": sparse.diags_array([1, np.inf, 1, 1])}, "H holds NaN or infinite"),
        ({"H": Operator(np.eye(5))}, r"H.diagonal\(\) has shape"),
        ({"H": Operator(np.eye(4) + np.diag([np.nan], 3))}, "H @ V holds NaN"),
        ({"H": Operator(np.eye(4), np.ones(4))}, "H.image_diagonal has shape"),
        ({"H": None}, "H must be an array"),
        ({"H": np.eye(4) + 3 * np.eye(4)[[2, 3, 0, 1]], "c": [0, 1, 1, 0]}, "semidefinite"),
        ({"c": np.zeros((4, 1))}, "c has shape"),
        ({"c": [0, np.nan, 0, 0]}, "c holds NaN"),
        ({"domain": [2, 2]}, "domain must"),
        ({"method": "newton"}, "method must be one of blockwise, away"),
        ({"tol": np.nan}, "tol must"),
        ({"max_rounds": 0}, "max_rounds at least 1"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        minimize(**{"H": np.eye(4), "c": np.zeros(4), "domain": OnePerImage([2, 2])} | change)
