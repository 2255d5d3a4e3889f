"""Frank-Wolfe with away steps: Algorithm 1 of Joulin, Tang and Fei-Fei (2014)."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from coloc_dist.solver.domains import Domain, Iterate, Oracle, Vertex, to_dense
from coloc_dist.solver.objective import Objective, dot

# Entries of the active set whose cost is summed at once, which bounds the temporary arrays.
BATCH_ENTRIES = 1 << 16


def away(objective: Objective, oracle: Oracle) -> Iterator[Iterate]:
    """Yield an iterate for each pass over H."""
    c, size = objective.c, oracle.domain.size
    vertex = oracle(c)
    active = ActiveSet(oracle.domain, vertex)
    z = to_dense(vertex.boxes, vertex.masses, size)
    Hz = objective.times(z)
    best = vertex.selected
    best_value = dot(z, Hz + c) if len(best) == vertex.masses.sum() else np.inf
    while True:
        gradient = 2 * Hz + c
        vertex = oracle(gradient)
        yield Iterate(z, gradient, vertex, [best])

        row = active.away_vertex(gradient)
        worst, weight = active.vertex(row), active.weights[row]
        y, x = (to_dense(it.boxes, it.masses, size) for it in (vertex, worst))
        forward = weight >= 1 or dot(gradient, y - z) <= dot(gradient, z - x)
        pivot, rounded = y if forward else x, to_dense(vertex.selected, 1.0, size)
        if np.array_equal(pivot, rounded):
            H_pivot = H_rounded = objective.times(pivot)
        else:
            H_pivot, H_rounded = objective.times(np.column_stack([pivot, rounded])).T
        if (value := dot(rounded, H_rounded + c)) < best_value:
            best, best_value = vertex.selected, value

        # An away step is a step of negative length towards the away vertex.
        if forward:
            step = objective.line_search(gradient, y - z, H_pivot - Hz, 1.0)
            active.shift(active.find(vertex), step, emptied=False)
        else:
            longest = weight / (1 - weight)
            step = -objective.line_search(gradient, z - x, Hz - H_pivot, longest)
            active.shift(row, step, emptied=step == -longest)
        z, Hz = np.maximum(z + step * (pivot - z), 0), Hz + step * (H_pivot - Hz)


class ActiveSet:
    """The vertices of which z is a convex combination, each packed in two bytes an image."""

    def __init__(self, domain: Domain, first: Vertex) -> None:
        self.starts = domain.starts
        images = len(domain.counts)
        self.layout = np.dtype(
            [
                ("box", np.min_scalar_type(domain.counts.max()), (images,)),  # from 1; 0: dropped
                ("partial", np.bool_, (images,)),  # the frames of a shot that is kept in part
                ("missing", np.float64),  # the mass that this shot lacks
            ]
        )
        self.records: list[bytes] = []
        self.weights = np.zeros(0)
        self.shift(self.find(first), 1.0, emptied=False)

    def find(self, vertex: Vertex) -> int:
        """The vertex's row, which is added at weight 0 if it is new."""
        box = (vertex.boxes - self.starts + 1) * (vertex.masses > 0)
        missing = -vertex.masses % 1
        record = np.array((box, missing > 0, missing.max()), self.layout).tobytes()
        if record not in self.records:
            self.records.append(record)
            self.weights = np.append(self.weights, 0.0)
        return self.records.index(record)

    def vertex(self, row: int) -> Vertex:
        box, partial, missing = np.frombuffer(self.records[row], self.layout)[0]
        return Vertex(self.starts + np.maximum(box, 1) - 1, (box > 0) - partial * missing)

    def away_vertex(self, gradient: NDArray) -> int:
        """The row of the vertex x that maximises gradient'x."""
        padded = np.insert(gradient, self.starts, 0)
        zeros = self.starts + np.arange(len(self.starts))
        rows = max(BATCH_ENTRIES // len(zeros), 1)
        totals = []
        for first in range(0, len(self.records), rows):
            batch = np.frombuffer(b"".join(self.records[first : first + rows]), self.layout)
            costs = padded.take(zeros + batch["box"])
            totals.append(costs.sum(axis=1))
            if batch["missing"].any():
                totals[-1] -= batch["missing"] * (costs * batch["partial"]).sum(axis=1)
        return int(np.concatenate(totals).argmax())

    def shift(self, row: int, step: float, emptied: bool) -> None:
        """Follow z + step (vertex - z), and forget the vertices that lose all their weight."""
        self.weights *= 1 - step
        self.weights[row] = 0 if emptied else self.weights[row] + step
        for gone in np.flatnonzero(self.weights <= 0)[::-1]:
            del self.records[gone]
        self.weights = self.weights[self.weights > 0]
        self.weights /= self.weights.sum()
