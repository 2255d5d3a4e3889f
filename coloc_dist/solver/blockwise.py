"""The default method: a proximal step in each still or shot, then one line search for all."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from coloc_dist.solver.domains import Iterate, Oracle
from coloc_dist.solver.extrapolation import Anderson, Momentum
from coloc_dist.solver.objective import Objective
from coloc_dist.solver.proximal import ProximalModel

# A problem that Anderson mixing has not solved by this round is better served by momentum.
ANDERSON_ROUNDS = 30
# How many of the oracle's latest answers are compared at the end. Each adds a column to H @ V.
ROUNDINGS = 3


def blockwise(objective: Objective, oracle: Oracle) -> Iterator[Iterate]:
    """Yield an iterate for each pass over H. A point, `(2, boxes)`, stacks z and ∇f(z)."""
    c, model = objective.c, ProximalModel(objective, oracle)
    accelerator: Anderson | Momentum = Anderson(model)
    z, _ = model.minimize(np.array([np.zeros(len(c)), c]), accelerator.scale, c)
    centre = point = np.array([z, 2 * objective.times(z) + c])
    roundings: list[NDArray] = []
    for rounds in count(1):
        z, gradient = point
        y, vertex = model.minimize(centre, accelerator.scale, gradient)
        roundings = [*roundings, vertex.selected][-ROUNDINGS:]
        yield Iterate(z, gradient, vertex, roundings)

        direction = y - z
        product = objective.times(direction)
        step = objective.line_search(gradient, direction, product, 1.0)
        move = np.array([direction, 2 * product])
        before, point = point, point + step * move
        if isinstance(accelerator, Anderson) and (step == 0 or rounds == ANDERSON_ROUNDS):
            accelerator, centre = Momentum(model), point
        else:
            centre = accelerator.centre(centre, before + move, before, point)
