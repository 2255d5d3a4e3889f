"""The default method: every block takes its own step, and one line search joins them."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from coloc_dist.solver.domains import Oracle
from coloc_dist.solver.extrapolation import Anderson, Momentum
from coloc_dist.solver.iterate import Iterate
from coloc_dist.solver.objective import Objective
from coloc_dist.solver.proximal import ProximalModel

# A problem that Anderson mixing has not solved by this round is better served by momentum.
ANDERSON_ROUNDS = 30
# The latest oracle answers, kept for the final rounding, each a column of its pass over H.
ROUNDINGS = 3


def blockwise(objective: Objective, oracle: Oracle) -> Iterator[Iterate]:
    """Yield an iterate for each pass over H. A point is z above ∇f(z), `(2, boxes)`."""
    c, model = objective.c, ProximalModel(objective, oracle)
    guide: Anderson | Momentum = Anderson(model)
    z, _ = model.minimize(np.array([np.zeros(len(c)), c]), guide.scale, c)
    centre = point = np.array([z, 2 * objective.times(z) + c])
    roundings: list[NDArray] = []
    for rounds in count(1):
        z, gradient = point
        y, vertex = model.minimize(centre, guide.scale, gradient)
        roundings = [*roundings, vertex.selected][-ROUNDINGS:]
        yield Iterate(z, gradient, vertex, roundings)

        direction = y - z
        product = objective.times(direction)
        step = objective.line_search(gradient, direction, product, 1.0)
        move = np.array([direction, 2 * product])
        before, point = point, point + step * move
        if isinstance(guide, Anderson) and (step == 0 or rounds == ANDERSON_ROUNDS):
            guide, centre = Momentum(model), point
        else:
            centre = guide.centre(centre, before + move, before, point)
