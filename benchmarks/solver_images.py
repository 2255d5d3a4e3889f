"""The solver on images: the authors' own problem, and real photos, beside `away` and FISTA."""

import numpy as np
from PIL import Image
from scipy.sparse.linalg import LinearOperator, eigsh

from benchmarks.solver_problems import authors_problem, data_folder, describe, images_problem, timed
from coloc_dist.solver import OnePerImage, minimize
from coloc_dist.solver.stills import Stills


def lipschitz(H, counts):
    """Twice H's largest eigenvalue along feasible directions, which allows the longest step."""
    starts, size = counts.cumsum() - counts, counts.sum()

    def centred(v):
        return v - (np.add.reduceat(v, starts) / counts).repeat(counts)

    operator = LinearOperator((size, size), lambda v: centred(H @ centred(v)), dtype=float)
    return 2 * eigsh(operator, 1, v0=np.sin(np.arange(size) ** 2.0), ncv=8, tol=0.02)[0][0]


def fista(H, c, counts, curvature, tol):
    """FISTA with restarts, at one product a round and with our projection. Returns its rounds."""
    starts, simplices, half = counts.cumsum() - counts, Stills(counts), np.full(len(c), 0.5)
    x = z = (1 / counts).repeat(counts)
    x_gradient = gradient = 2 * (H @ z) + c
    t, rounds = 1.0, 1
    while gradient @ z - np.minimum.reduceat(gradient, starts).sum() > tol * z @ (gradient + c) / 2:
        y, _ = simplices.prox_step(x_gradient / curvature - x, half, None)
        y_gradient = 2 * (H @ y) + c
        t = 1.0 if (x - y) @ (y - z) > 0 else t
        t, before = (1 + np.sqrt(1 + 4 * t * t)) / 2, t
        momentum = (before - 1) / t
        x, x_gradient = y + momentum * (y - z), y_gradient + momentum * (y_gradient - gradient)
        z, gradient, rounds = y, y_gradient, rounds + 1
    return rounds


def race(name, H, c, counts, repeats):
    curvature, setup = timed(lipschitz, H, counts, repeats=repeats)
    for tol in 1e-3, 1e-6:
        ours, seconds = timed(minimize, H, c, OnePerImage(counts), tol=tol, repeats=repeats)
        rounds, theirs = timed(fista, H, c, counts, curvature, tol, repeats=repeats)
        print(
            f"{name}, gap {tol:.0e}: blockwise {ours.rounds} rounds, {1e3 * seconds:.1f} ms with"
            f" checks and rounding; FISTA {rounds} rounds, {1e3 * theirs:.1f} ms"
            f" + {1e3 * setup:.1f} ms for its step size"
        )


data = data_folder(__doc__)
H, c, counts = authors_problem(data)
for method in "blockwise", "away":
    result, seconds = timed(minimize, H, c, OnePerImage(counts), method=method, repeats=2)
    print(
        f"authors' problem, {method}: {result.rounds} rounds, {1e3 * seconds:.1f} ms,"
        f" gap {result.gap:.1e}, f {result.value:.12f}, rounded {result.rounded_value:.6f}"
    )
race("authors' problem", H, c, counts, repeats=20)

paths = sorted((data / "voc2007").rglob("*.jpg"))[:500]
images = describe(np.asarray(Image.open(path).convert("RGB")) for path in paths)
for count in 50, 500:
    problem = images_problem(images[:count])
    race(f"{count} photos", problem.joint.H, problem.joint.c, problem.candidates.counts, repeats=3)

problem = images_problem(images[:120], noise=0.2)
for tol in 1e-3, 1e-6:
    domain = OnePerImage(problem.candidates.counts, keep=96)
    result, seconds = timed(minimize, problem.joint.H, problem.joint.c, domain, tol=tol)
    print(f"120 photos, keep 96, gap {tol:.0e}: {result.rounds} rounds, {1e3 * seconds:.1f} ms")
