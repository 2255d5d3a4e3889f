"""Numba kernels over one shot's graph of boxes.

Callers allocate every array and the loops are plain, which keeps the first compilation short.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

# A path's discount, as a share of its excess cost. Higher gives shorter detours, and more of them.
DISCOUNT = 0.8
# Steps go this far past the line search's minimum, which speeds up the slow, smooth errors.
OVERSHOOT = 1.4
# Edges with less flow than this many typical steps are shunned, as they would cut a step short.
THIN = 4.0
# Steps between two measurements of the gap, each of which costs a shortest path.
CYCLE = 4
# Bounds the time of a round. The next round carries on from the same flows.
MOST_STEPS = 2000

kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"nnan", "nsz"})


class Trellis(NamedTuple):
    """Boxes are in order of frames, and edges in order of their tails. Indices are unsigned."""

    frames: NDArray
    """`(frames + 1,)`: where each frame's boxes start."""
    tails: NDArray
    heads: NDArray
    """`(edges,)`: the box that each edge leaves, and the one that it enters."""
    incoming: NDArray
    into: NDArray
    """The edges that enter box b are `incoming[into[b] : into[b + 1]]`."""


@kernel
def shortest_path(
    graph: Trellis, cost: NDArray, sign: float, toll: NDArray, reach: NDArray, path: NDArray
) -> float:
    """Minimise Σ_boxes sign × cost + Σ_edges toll, and return the path's Σ cost.

    `path[0, t]` becomes its box in frame t, and `path[1, t]` the edge into it. `reach` is scratch.
    """
    frames, tails, heads, incoming, into = graph
    for box in range(len(reach)):
        reach[box] = sign * cost[box] if box < frames[1] else np.inf
    # One flat loop: a loop for each box would mispredict its end, and take several times as long.
    for edge in range(len(tails)):
        head = heads[edge]
        offer = reach[tails[edge]] + toll[edge] + sign * cost[head]
        reach[head] = offer if offer < reach[head] else reach[head]

    best = frames[-2]
    for box in range(frames[-2], frames[-1]):
        if reach[box] < reach[best]:
            best = box
    total = cost[best]
    for frame in range(len(frames) - 2, 0, -1):
        entry, least = incoming[into[best]], np.inf
        for slot in range(into[best], into[best + 1]):
            edge = incoming[slot]
            offer = reach[tails[edge]] + toll[edge]
            if offer < least:
                entry, least = edge, offer
        path[0, frame], path[1, frame] = best, entry
        best = tails[entry]
        total += cost[best]
    path[0, 0] = best
    return total


@kernel
def pairwise_steps(
    graph: Trellis,
    gradient: NDArray,
    steepness: NDArray,
    shares: NDArray,
    flows: NDArray,
    share_of_gap: float,
    scratch: NDArray,
    tolls: NDArray,
    paths: NDArray,
) -> None:
    """Lower a separable quadratic of a unit flow, in place, to a share of its first duality gap.

    `shares` is the flow through each box and `flows` along each edge. A step moves flow from the
    dearest path in use to a cheap one. The cheapest of all would differ over the whole shot and
    allow one short step. So the dear path gets a discount: the cheap one then follows it but for
    detours, each with a step of its own, and a longer shot needs no more steps.
    `scratch` is `(2, boxes)`, `tolls` `(2, edges)` of zeros, and `paths` `(2, 2, frames)`.
    """
    reach, discounted = scratch[0], scratch[1]
    free, toll, away, toward = tolls[0], tolls[1], paths[0], paths[1]
    length = len(graph.frames) - 1
    enough = lowest = fee = mean_steepness = 0.0
    for step in range(MOST_STEPS):
        if step % CYCLE == 0:
            lowest = shortest_path(graph, gradient, 1.0, free, reach, toward)
            gap, noise, mean_steepness = -lowest, 0.0, 0.0
            for box in range(len(shares)):
                gap += gradient[box] * shares[box]
                noise += 1e-14 * abs(gradient[box]) * shares[box]
                mean_steepness += steepness[box] / len(shares)
            if step == 0:
                enough = share_of_gap * gap
            if gap <= enough or gap <= noise:
                return
            fee = THIN * gap / length
        elif step % CYCLE == CYCLE - 1:
            fee = 0.0  # thin edges too must have their turn, or the steps could stall
        for edge in range(len(flows)):
            owed = fee - mean_steepness * flows[edge]
            toll[edge] = (owed if owed > 0 else 0.0) if flows[edge] > 0 else np.inf
        highest = shortest_path(graph, gradient, -1.0, toll, reach, away)
        for box in range(len(gradient)):
            discounted[box] = gradient[box]
        for frame in range(length):
            discounted[away[0, frame]] -= DISCOUNT * (highest - lowest) / length
        shortest_path(graph, discounted, 1.0, free, reach, toward)
        _take_detours(away, toward, gradient, steepness, shares, flows)


@kernel
def _take_detours(
    away: NDArray,
    toward: NDArray,
    gradient: NDArray,
    steepness: NDArray,
    shares: NDArray,
    flows: NDArray,
) -> None:
    """Move flow between two paths, with a line search for each stretch over which they differ."""
    length = away.shape[1]
    start = 0
    while start < length:
        stop, gain, curvature = start, 0.0, 0.0
        while stop < length and away[0, stop] != toward[0, stop]:
            gain += gradient[away[0, stop]] - gradient[toward[0, stop]]
            curvature += steepness[away[0, stop]] + steepness[toward[0, stop]]
            stop += 1
        if gain > 0:
            moved = OVERSHOOT * gain / (2 * curvature)
            entered = range(start if start else 1, stop + 1 if stop < length else length)
            for frame in entered:
                if flows[away[1, frame]] < moved:
                    moved = flows[away[1, frame]]
            for frame in entered:
                flows[away[1, frame]] -= moved
                flows[toward[1, frame]] += moved
            for frame in range(start, stop):
                old, new = away[0, frame], toward[0, frame]
                shares[old] -= moved
                shares[new] += moved
                gradient[old] -= 2 * steepness[old] * moved
                gradient[new] += 2 * steepness[new] * moved
        start = stop + 1
