"""The relaxed problem as general solvers take it, and those solvers.

Each minimises ½x'Px + q'x where low ≤ Ax ≤ high and the first `positive` entries of x are ≥ 0.
"""

import numpy as np
from scipy import sparse


def constraints(counts, edges, keep=None):
    """A, low and high over the boxes and then the edges: equation 3 of Joulin et al."""
    image_of = np.arange(len(counts)).repeat(counts)
    boxes = len(image_of)
    tails, heads = edges.nonzero()

    def incidence(rows, height):
        ones = np.ones(len(rows))
        return sparse.csr_array((ones, (rows, np.arange(len(rows)))), (height, len(rows)))

    def conservation(ends):
        inner = np.flatnonzero(np.isin(image_of, image_of[ends]))
        return sparse.hstack([sparse.eye_array(boxes), -incidence(ends, boxes)]).tocsr()[inner]

    sums = incidence(image_of, len(counts))
    sums.resize(len(counts), boxes + len(tails))
    # Conservation carries a shot's mass from its first frame to the others.
    firsts = np.setdiff1d(np.arange(len(counts)), image_of[heads])
    rows = [
        (conservation(tails), 0, 0),
        (conservation(heads), 0, 0),
        (sums[firsts], 1 if keep is None else 0, 1),
    ]
    if keep is not None:
        rows.append((sparse.csr_array(sums.sum(axis=0)[None]), keep, len(counts) + 1))
    parts, low, high = zip(*rows, strict=True)
    heights = [part.shape[0] for part in parts]
    return (
        sparse.vstack(parts, "csr"),
        1.0 * np.repeat(low, heights),
        1.0 * np.repeat(high, heights),
    )


def solve_clarabel(P, q, A, low, high, positive, tol, seconds):
    import clarabel

    equal = low == high
    rows = [A[equal], A[~equal], -A[~equal], -sparse.eye_array(positive, len(q))]
    b = np.r_[low[equal], high[~equal], -low[~equal], np.zeros(positive)]
    cones = [clarabel.ZeroConeT(equal.sum()), clarabel.NonnegativeConeT(len(b) - equal.sum())]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.time_limit = False, 1, seconds
    settings.tol_gap_rel, settings.tol_gap_abs, settings.tol_feas = tol, 1e-12, tol
    P, A = sparse.csc_matrix(sparse.triu(P)), sparse.csc_matrix(sparse.vstack(rows))
    return np.array(clarabel.DefaultSolver(P, q, A, b, cones, settings).solve().x)


def solve_piqp(P, q, A, low, high, positive, tol, seconds):
    """PIQP has no time limit of its own."""
    import piqp

    equal = low == high
    solver = piqp.SparseSolver()
    solver.settings.eps_rel = solver.settings.eps_duality_gap_rel = tol
    solver.setup(
        P=sparse.csc_matrix(sparse.triu(P)),
        c=q,
        A=sparse.csc_matrix(A[equal]),
        b=low[equal],
        G=sparse.csc_matrix(A[~equal]),
        h_l=low[~equal],
        h_u=high[~equal],
        x_l=np.where(np.arange(len(q)) < positive, 0, -np.inf),
    )
    solver.solve()
    return np.array(solver.result.x)


def solve_osqp(P, q, A, low, high, positive, tol, seconds):
    import osqp

    A = sparse.csc_matrix(sparse.vstack([A, sparse.eye_array(positive, len(q))]))
    low, high = np.r_[low, np.zeros(positive)], np.r_[high, np.full(positive, np.inf)]
    solver = osqp.OSQP()
    settings = {"eps_rel": tol, "eps_abs": 1e-9, "time_limit": seconds, "verbose": False}
    solver.setup(sparse.csc_matrix(sparse.triu(P)), q, A, low, high, **settings)
    return solver.solve(raise_error=False).x
