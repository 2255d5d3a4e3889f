"""Numba kernels over the graph of some shots' boxes.

Callers allocate every array and the loops are plain, which keeps the first compilation short.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coloc_dist.kernels import kernel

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

compiled = kernel(error_model="numpy", fastmath={"nnan", "nsz"})


class Trellis(NamedTuple):
    """Boxes are in order of frames, and edges in order of their tails.

    Indices are uint32, which spares numba a test for negative ones at every access.
    """

    shots: NDArray
    """`(shots + 1,)`: where each shot's frames start."""
    frames: NDArray
    """`(frames + 1,)`: where each frame's boxes start."""
    tails: NDArray
    heads: NDArray
    """`(edges,)`: the box that each edge leaves, and the one that it enters."""
    incoming: NDArray
    into: NDArray
    """The edges that enter box b are `incoming[into[b] : into[b + 1]]`."""


@compiled
def shortest_paths(
    graph: Trellis, cost: NDArray, toll: NDArray, reach: NDArray, path: NDArray
) -> None:
    for shot in range(len(graph.shots) - 1):
        _shortest_path(graph, shot, cost, 1.0, toll, reach, path)


@compiled
def _shortest_path(
    graph: Trellis,
    shot: int,
    cost: NDArray,
    sign: float,
    toll: NDArray,
    reach: NDArray,
    path: NDArray,
) -> float:
    """Minimise Σ_boxes sign × cost + Σ_edges toll, and return the path's Σ cost.

    `path[0, t]` becomes its box in frame t, and `path[1, t]` the edge into it. `reach` is scratch.
    """
    shots, frames, tails, heads, incoming, into = graph
    first, last = shots[shot], shots[shot + 1] - 1
    low, high = frames[first], frames[last + 1]
    for box in range(low, frames[first + 1]):
        reach[box] = sign * cost[box]
    for box in range(frames[first + 1], high):
        reach[box] = np.inf
    # One flat loop: a loop for each box would mispredict its end every time.
    for edge in range(into[low], into[high]):
        head = heads[edge]
        offer = reach[tails[edge]] + toll[edge] + sign * cost[head]
        reach[head] = offer if offer < reach[head] else reach[head]

    best = frames[last]
    for box in range(frames[last], high):
        if reach[box] < reach[best]:
            best = box
    total = cost[best]
    for frame in range(last, first, -1):
        entry, least = incoming[into[best]], np.inf
        for slot in range(into[best], into[best + 1]):
            edge = incoming[slot]
            offer = reach[tails[edge]] + toll[edge]
            if offer < least:
                entry, least = edge, offer
        path[0, frame], path[1, frame] = best, entry
        best = tails[entry]
        total += cost[best]
    path[0, first] = best
    return total


@compiled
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
    """Lower a separable quadratic of each shot's unit flow, in place, to a share of its first gap.

    `shares` is the flow through each box and `flows` along each edge. A step moves flow from the
    dearest path in use to a cheap one. The cheapest of all would differ over the whole shot and
    allow one short step. So the dear path gets a discount: the cheap one then follows it but for
    detours, each with a step of its own, and a longer shot needs no more steps.
    `scratch` is `(2, boxes)`, `tolls` `(2, edges)` of zeros, and `paths` `(2, 2, frames)`.
    """
    reach, discounted = scratch[0], scratch[1]
    free, toll, away, toward = tolls[0], tolls[1], paths[0], paths[1]
    for shot in range(len(graph.shots) - 1):
        first, stop = graph.shots[shot], graph.shots[shot + 1]
        low, high = graph.frames[first], graph.frames[stop]
        enough = lowest = fee = mean_steepness = 0.0
        for box in range(low, high):
            mean_steepness += steepness[box] / (high - low)
        for step in range(MOST_STEPS):
            if step % CYCLE == 0:
                lowest = _shortest_path(graph, shot, gradient, 1.0, free, reach, toward)
                gap, noise = -lowest, 0.0
                for box in range(low, high):
                    gap += gradient[box] * shares[box]
                    noise += 1e-14 * abs(gradient[box]) * shares[box]
                if step == 0:
                    enough = share_of_gap * gap
                if gap <= enough or gap <= noise:
                    break
                fee = THIN * gap / (stop - first)
            elif step % CYCLE == CYCLE - 1:
                fee = 0.0  # thin edges too must have their turn, or the steps could stall
            for edge in range(graph.into[low], graph.into[high]):
                owed = fee - mean_steepness * flows[edge]
                toll[edge] = (owed if owed > 0 else 0.0) if flows[edge] > 0 else np.inf
            highest = _shortest_path(graph, shot, gradient, -1.0, toll, reach, away)
            for box in range(low, high):
                discounted[box] = gradient[box]
            for frame in range(first, stop):
                discounted[away[0, frame]] -= DISCOUNT * (highest - lowest) / (stop - first)
            _shortest_path(graph, shot, discounted, 1.0, free, reach, toward)
            _take_detours(away, toward, first, stop, gradient, steepness, shares, flows)


@compiled
def _take_detours(
    away: NDArray,
    toward: NDArray,
    first: int,
    stop: int,
    gradient: NDArray,
    steepness: NDArray,
    shares: NDArray,
    flows: NDArray,
) -> None:
    """Move flow between two paths, with a line search for each stretch over which they differ."""
    leave = np.int64(first)  # or numba would unify signed and unsigned frames as floats
    while leave < stop:
        rejoin, gain, curvature = leave, 0.0, 0.0
        while rejoin < stop and away[0, rejoin] != toward[0, rejoin]:
            gain += gradient[away[0, rejoin]] - gradient[toward[0, rejoin]]
            curvature += steepness[away[0, rejoin]] + steepness[toward[0, rejoin]]
            rejoin += 1
        if gain > 0:
            moved = OVERSHOOT * gain / (2 * curvature)
            # No edge enters a shot's first frame, and none leaves its last.
            entered = range(leave + (leave == first), rejoin + (rejoin < stop))
            for frame in entered:
                if flows[away[1, frame]] < moved:
                    moved = flows[away[1, frame]]
            for frame in entered:
                flows[away[1, frame]] -= moved
                flows[toward[1, frame]] += moved
            for frame in range(leave, rejoin):
                old, new = away[0, frame], toward[0, frame]
                shares[old] -= moved
                shares[new] += moved
                gradient[old] -= 2 * steepness[old] * moved
                gradient[new] += 2 * steepness[new] * moved
        leave = rejoin + 1
