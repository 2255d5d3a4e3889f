"""Where to centre the next proximal model.

A point, `(2, boxes)`, stacks z and ∇f(z). The gradient is affine, so an affine combination of
points is again a point, and needs no product with H. A centre need not be feasible.
"""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.solver.objective import dot
from coloc_dist.solver.proximal import ProximalModel

# Rounds that Anderson mixing remembers, at three vectors each. More saves few rounds.
MEMORY = 10
# Scales the model's curvature. Under 1 it gives longer steps, which the line search can shorten.
ANDERSON_SCALE = 0.7
# Momentum raises the model's curvature when that of f along a step is this many times higher.
MAX_CURVATURE_RATIO = 1.3


class Anderson:
    """Mix the latest minimisers so that their steps cancel. Best where H is near its diagonal."""

    scale = ANDERSON_SCALE

    def __init__(self, model: ProximalModel) -> None:
        self.weights = np.sqrt(model.d)
        self.targets = np.zeros((MEMORY, 2, len(model.d)))
        self.steps = np.zeros((MEMORY, len(model.d)))
        self.gram = np.zeros((MEMORY, MEMORY))
        self.rounds = 0

    def centre(self, centre: NDArray, target: NDArray, before: NDArray, now: NDArray) -> NDArray:
        slot, self.rounds = self.rounds % MEMORY, self.rounds + 1
        used = min(self.rounds, MEMORY)
        self.targets[slot], self.steps[slot] = target, self.weights * (target[0] - centre[0])
        # einsum avoids BLAS, whose sums depend on its number of threads.
        overlaps = np.einsum("ij,j", self.steps[:used], self.steps[slot])
        self.gram[slot, :used] = self.gram[:used, slot] = overlaps
        if not self.gram[slot, slot]:
            return now
        gram = self.gram[:used, :used] / self.gram[slot, slot]
        mixture = np.linalg.solve(gram + np.diag(1e-8 * gram.diagonal() + 1e-30), np.ones(used))
        return np.einsum("i,ijk", mixture / mixture.sum(), self.targets[:used])


class Momentum:
    """Nesterov's extrapolation, restarted when it leads uphill. Slower, but safe for any H."""

    def __init__(self, model: ProximalModel) -> None:
        self.model = model
        self.scale = 1.0
        self.rounds = 0

    def centre(self, centre: NDArray, target: NDArray, before: NDArray, now: NDArray) -> NDArray:
        step, change = target - centre
        actual, modelled = dot(step, change) / 2, self.model.q(step)
        self.rounds += 1
        if actual > MAX_CURVATURE_RATIO * self.scale * modelled > 0:
            # H ⪯ boxes × its diagonal, so a higher ratio is rounding error.
            self.scale, self.rounds = min(actual / modelled, len(step)), 0
        elif dot(self.model.d * step, now[0] - before[0]) <= 0:
            self.rounds = 0
        return now + self.rounds / (self.rounds + 2) * (now - before)
