"""Run a method until its duality gap is small, then round."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coloc_dist.solver.away import away
from coloc_dist.solver.blockwise import blockwise
from coloc_dist.solver.domains import Domain, Oracle, to_dense
from coloc_dist.solver.objective import Objective, dot
from coloc_dist.workers import INLINE, Workers

# Each method with its default limit on rounds.
METHODS = {"blockwise": (blockwise, 1_000), "away": (away, 10_000)}
# A gap under this fraction of f's terms is rounding error. It ends a run whose optimum is f = 0.
PRECISION = 1e-13

Stop = Literal["tolerance", "precision", "max_rounds"]


@dataclass(frozen=True)
class Solution:
    relaxed: NDArray
    """`(boxes,)`: z."""
    selected: NDArray
    """The rounding of lower f: one index into z for each image kept, ascending."""
    nearest: NDArray
    """The rounding nearest to z, in the same form. It localizes better, even at a higher f."""
    value: float
    rounded_value: float
    """f at `relaxed` and at `selected`."""
    gradient: NDArray
    """`(boxes,)`: 2Hz + c."""
    gaps: list[float]
    """The relative duality gap after each round."""
    stopped: Stop

    @property
    def gap(self) -> float:
        """A bound on (value - the optimum) / |value|."""
        return self.gaps[-1]

    @property
    def rounds(self) -> int:
        """Passes over H before the final rounding."""
        return len(self.gaps)


def minimize(
    H: Any,
    c: ArrayLike,
    domain: Domain,
    *,
    method: str = "blockwise",
    tol: float = 1e-6,
    max_rounds: int | None = None,
    workers: Workers = INLINE,
    progress: Callable[[int, float], object] | None = None,
) -> Solution:
    """Minimise z'Hz + c'z over the domain, and round the result to one box per image kept.

    H is positive semidefinite: an array, a sparse matrix, or a symmetric operator with `H @ V`
    and `H.diagonal()`. `tol` is the relative duality gap at which to stop. `progress` is called
    after each round with the rounds so far and the gap.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    if not isinstance(domain, Domain):
        raise ValueError("domain must be a OnePerImage or a Paths.")
    iterates, default_rounds = METHODS[method]
    limit = default_rounds if max_rounds is None else max_rounds
    if not (tol >= 0 and limit >= 1):
        raise ValueError(f"tol must be at least 0 and max_rounds at least 1, not {tol}, {limit}.")
    objective = Objective.of(H, c, domain.size, len(domain.counts))
    oracle = Oracle(domain, workers)

    sizes, typical = objective.diagonal + np.abs(objective.c), float(objective.diagonal.mean())
    gaps: list[float] = []
    stopped: Stop
    for iterate in iterates(objective, oracle):
        z, gradient, vertex = iterate.z, iterate.gradient, iterate.vertex
        value = dot(z, gradient + objective.c) / 2
        gap = max(dot(gradient, z) - dot(gradient[vertex.boxes], vertex.masses), 0.0)
        rounding_error = PRECISION * (dot(z, sizes) + typical)
        gaps.append(gap / max(abs(value), rounding_error, sys.float_info.min))
        if progress:
            progress(len(gaps), gaps[-1])
        if gaps[-1] <= tol:
            stopped = "tolerance"
        elif gap <= rounding_error:
            stopped = "precision"
        elif len(gaps) >= limit:
            stopped = "max_rounds"
        else:
            continue
        break
    # For y of zeros and ones, |y - z|² = y'(1 - 2z) + a constant.
    nearest = oracle(1 - 2 * z).selected
    selected, rounded_value = _lowest(objective, [nearest, *iterate.roundings])
    return Solution(z, selected, nearest, value, rounded_value, gradient, gaps, stopped)


def _lowest(objective: Objective, choices: list[NDArray]) -> tuple[NDArray, float]:
    """The choice of boxes with the least f, and that f, in one pass over H."""
    points = np.column_stack([to_dense(choice, 1.0, len(objective.c)) for choice in choices])
    costs = objective.times(points) + objective.c[:, None]
    values = [float(cost[choice].sum()) for cost, choice in zip(costs.T, choices, strict=True)]
    best = int(np.argmin(values))
    return choices[best], values[best]
