"""Numba kernels over the graph of some shots' boxes.

Callers allocate every array and the loops are plain, which keeps the first compilation short.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coloc_dist.kernels import kernel

# The fraction of its excess cost that is taken off the away path. Higher gives shorter detours.
DISCOUNT = 0.8
# Over-relaxation: a step is this multiple of the line search's, which needs fewer steps in all.
OVERSHOOT = 1.4
# The away path avoids edges with less flow than this many typical steps: they would cap the step.
LOW_FLOW_STEPS = 4.0
# Steps between two measurements of the gap, each of which costs a shortest path.
GAP_INTERVAL = 4
# Bounds the time of a round. The next round carries on from the same flows.
MAX_STEPS = 2000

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
    graph: Trellis, cost: NDArray, edge_cost: NDArray, distance: NDArray, path: NDArray
) -> None:
    for shot in range(len(graph.shots) - 1):
        _shortest_path(graph, shot, cost, 1.0, edge_cost, distance, path)


@compiled
def _shortest_path(
    graph: Trellis,
    shot: int,
    cost: NDArray,
    sign: float,
    edge_cost: NDArray,
    distance: NDArray,
    path: NDArray,
) -> float:
    """Minimise Σ_boxes sign × cost + Σ_edges edge_cost, and return the path's Σ cost.

    `path[0, t]` becomes its box in frame t, `path[1, t]` the edge into it. `distance` is scratch.
    """
    shots, frames, tails, heads, incoming, into = graph
    first, last = shots[shot], shots[shot + 1] - 1
    low, high = frames[first], frames[last + 1]
    for box in range(low, frames[first + 1]):
        distance[box] = sign * cost[box]
    for box in range(frames[first + 1], high):
        distance[box] = np.inf
    # One flat loop: a loop for each box would mispredict its end every time.
    for edge in range(into[low], into[high]):
        head = heads[edge]
        through = distance[tails[edge]] + edge_cost[edge] + sign * cost[head]
        distance[head] = through if through < distance[head] else distance[head]

    best = frames[last]
    for box in range(frames[last], high):
        if distance[box] < distance[best]:
            best = box
    total = cost[best]
    for frame in range(last, first, -1):
        entry, least = incoming[into[best]], np.inf
        for slot in range(into[best], into[best + 1]):
            edge = incoming[slot]
            through = distance[tails[edge]] + edge_cost[edge]
            if through < least:
                entry, least = edge, through
        path[0, frame], path[1, frame] = best, entry
        best = tails[entry]
        total += cost[best]
    path[0, first] = best
    return total


@compiled
def pairwise_steps(
    graph: Trellis,
    gradient: NDArray,
    curvature: NDArray,
    shares: NDArray,
    flows: NDArray,
    gap_fraction: float,
    scratch: NDArray,
    edge_costs: NDArray,
    paths: NDArray,
) -> None:
    """Pairwise Frank-Wolfe on a separable quadratic of each shot's unit flow, in place.

    `shares` is the flow through each box and `flows` along each edge. A step moves flow from the
    away path (the costliest in use) to a cheaper one. The shortest path would differ from it over
    the whole shot, and allow one short step. So the away path's cost is discounted first: the two
    then differ only in short detours, each with its own step, and a long shot needs no more steps.
    `scratch` is `(2, boxes)`, `edge_costs` `(2, edges)` of zeros, and `paths` `(2, 2, frames)`.
    """
    distance, discounted = scratch[0], scratch[1]
    zero_cost, edge_cost, away, toward = edge_costs[0], edge_costs[1], paths[0], paths[1]
    for shot in range(len(graph.shots) - 1):
        first, stop = graph.shots[shot], graph.shots[shot + 1]
        low, high = graph.frames[first], graph.frames[stop]
        enough = lowest = penalty = mean_curvature = 0.0
        for box in range(low, high):
            mean_curvature += curvature[box] / (high - low)
        for step in range(MAX_STEPS):
            if step % GAP_INTERVAL == 0:
                lowest = _shortest_path(graph, shot, gradient, 1.0, zero_cost, distance, toward)
                gap, rounding_error = -lowest, 0.0
                for box in range(low, high):
                    gap += gradient[box] * shares[box]
                    rounding_error += 1e-14 * abs(gradient[box]) * shares[box]
                if step == 0:
                    enough = gap_fraction * gap
                if gap <= enough or gap <= rounding_error:
                    break
                penalty = LOW_FLOW_STEPS * gap / (stop - first)
            elif step % GAP_INTERVAL == GAP_INTERVAL - 1:
                penalty = 0.0  # if low-flow edges were always avoided, the steps could stall
            for edge in range(graph.into[low], graph.into[high]):
                excess = penalty - mean_curvature * flows[edge]
                edge_cost[edge] = (excess if excess > 0 else 0.0) if flows[edge] > 0 else np.inf
            highest = _shortest_path(graph, shot, gradient, -1.0, edge_cost, distance, away)
            for box in range(low, high):
                discounted[box] = gradient[box]
            for frame in range(first, stop):
                discounted[away[0, frame]] -= DISCOUNT * (highest - lowest) / (stop - first)
            _shortest_path(graph, shot, discounted, 1.0, zero_cost, distance, toward)
            _take_detours(away, toward, first, stop, gradient, curvature, shares, flows)


@compiled
def _take_detours(
    away: NDArray,
    toward: NDArray,
    first: int,
    stop: int,
    gradient: NDArray,
    curvature: NDArray,
    shares: NDArray,
    flows: NDArray,
) -> None:
    """Move flow between two paths, with a line search for each stretch over which they differ."""
    leave = np.int64(first)  # or numba would unify signed and unsigned frames as floats
    while leave < stop:
        rejoin, gain, total_curvature = leave, 0.0, 0.0
        while rejoin < stop and away[0, rejoin] != toward[0, rejoin]:
            gain += gradient[away[0, rejoin]] - gradient[toward[0, rejoin]]
            total_curvature += curvature[away[0, rejoin]] + curvature[toward[0, rejoin]]
            rejoin += 1
        if gain > 0:
            moved = OVERSHOOT * gain / (2 * total_curvature)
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
                gradient[old] -= 2 * curvature[old] * moved
                gradient[new] += 2 * curvature[new] * moved
        leave = rejoin + 1
