"""The solver on 2,800 real boxes in 20 videos, beside `away` and three general QP solvers."""

import numpy as np
from scipy import sparse

from benchmarks.solver_peers import constraints, solve_clarabel, solve_osqp, solve_piqp
from benchmarks.solver_problems import data_folder, describe_clips, timed, videos_problem
from coloc_dist.model.operators import Laplacian
from coloc_dist.solver import Paths, minimize

TOLERANCE = 1e-3
CAP = 40  # seconds for a peer that has such a setting
AWAY_ROUNDS = 4000

problem = videos_problem(describe_clips(data_folder(__doc__)), videos=20, length=7)
H, c, counts, edges = problem.joint.H, problem.joint.c, problem.candidates.counts, problem.edges
domain, boxes = Paths(counts, edges), len(c)
print(f"{boxes} boxes, {edges.nnz} edges")


def f(z):
    return z @ (H @ z) + c @ z


exact = minimize(H, c, domain, tol=1e-9)
ours, seconds = timed(minimize, H, c, domain, tol=TOLERANCE, repeats=5)
print(
    f"blockwise: {ours.rounds} rounds, {seconds:.3f} s,"
    f" f off by {ours.value / exact.value - 1:.0e};"
    f" {np.argmax(np.array(exact.gaps) <= 1e-6) + 1} rounds to a gap of 1e-6"
)
away, theirs = timed(minimize, H, c, domain, method="away", tol=TOLERANCE, max_rounds=AWAY_ROUNDS)
print(f"away: {away.rounds} rounds, gap {away.gap:.0e}, {theirs:.1f} s, {theirs / seconds:.0f}×")

# The peers get H whole, or with its structure: H = S + αI - WW', where S is sparse and W thin, so
# z'Hz is the least over w of z'(S + αI)z - 2z'Ww + w'w. Building either form is not timed.
identity = np.eye(boxes)
dense = H @ identity
S = sum(weight * (term @ identity) for weight, term in H.terms if isinstance(term, Laplacian))
values, vectors = np.linalg.eigh(dense - S)
alpha, low_rank = values[-1], values < (1 - 1e-4) * values[-1]
W = sparse.csr_array(vectors[:, low_rank] * np.sqrt(alpha - values[low_rank]))
on_edges = sparse.csr_array((edges.nnz, edges.nnz))
forms = {
    "whole": sparse.block_diag([sparse.csr_array(dense), on_edges]),
    "structured": sparse.block_array(
        [
            [sparse.csr_array(S + alpha * identity), None, -W],
            [None, on_edges, None],
            [-W.T, None, sparse.eye_array(W.shape[1])],
        ]
    ),
}


def peer(solve, form, tol):
    A, low, high = constraints(counts, edges)
    P, positive = 2 * forms[form], A.shape[1]
    A.resize(A.shape[0], P.shape[0])
    q = np.r_[c, np.zeros(P.shape[0] - boxes)]
    x, taken = timed(solve, P, q, A, low, high, positive, tol, CAP)
    print(
        f"{solve.__name__.removeprefix('solve_')}, H {form}, tolerance {tol:.0e}: {taken:.1f} s,"
        f" {taken / seconds:.0f}×, f off by {f(x[:boxes]) / exact.value - 1:.0e},"
        f" constraints off by {max(np.abs(A @ x - low).max(), -x[:positive].min()):.0e}"
    )
    return x[:boxes]


for solve in solve_clarabel, solve_piqp, solve_osqp:
    peer(solve, "structured", TOLERANCE)
peer(solve_clarabel, "whole", TOLERANCE)

nearest = np.isin(np.arange(boxes), domain.cheapest(-peer(solve_clarabel, "structured", 1e-10)))
print(
    f"f after rounding: blockwise {ours.rounded_value:.2f}, away {away.rounded_value:.2f},"
    f" the path nearest to Clarabel's optimum {f(nearest * 1.0):.2f}"
)
