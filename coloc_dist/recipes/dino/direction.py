"""The class direction: a linear response to tokens, about 1 on the object and 0 elsewhere."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino.generic import COMMON_RIDGE, RIDGE, Generic
from coloc_dist.recipes.dino.lessons import (
    find_objects,
    first_look,
    motion_in_examples,
    prepare,
    rivals,
    scatters,
)
from coloc_dist.recipes.interface import Arrays, Block
from coloc_dist.workers import Workers

MOST_BLOCKS = 8  # that a class learns from; accuracy levels off well before
ROUNDS = 8  # each sheds more of what merely comes with the object
ESCORT_ROUND = 2  # by which the object is clear enough to tell whether it is the commonest one
CONTEXT = 1.2  # times the multiple of the context that would just cancel its response
OWN_BACKGROUND = 0.5  # its share of the last covariance; more shrinks objects to their parts
EVENNESS = 0.6  # weight of the objects' own scatter in the broad direction; more takes in halos
SMALL, LARGE = 0.07, 0.17  # typical shares of an image that the narrow and the broad one fit best
EXAMPLE_SHARE = 0.9  # of the object mean that many examples hold
HALF_SAY = 3  # examples that hold half of that; few are too peculiar to be given all
UNRELATED, RELATED = 0.25, 0.45  # whitened cosines between the objects of a mixture, and a class
LEAST_TRUST = 0.3  # the factor on a mixture's scores
RIVALRY = 2.0  # weight in the covariance of what examples leave out; more mutes the object too

# No threshold switches a whole class. Over each range, one treatment fades into the other.
PEOPLE_SHARE = 0.3, 0.6  # of what responds: from people beside the object to a class of people
EXAMPLE_MOTION = 0.05, 0.25  # share of the examples' boxes that moves: from parked to moving


def learn_direction(
    blocks: Sequence[Block], generic: Generic, noise: float, workers: Workers
) -> Arrays:
    """Two `directions` from an `origin`.

    The narrow one favours the object's most telling parts, the broad one responds evenly to all of
    it, and `breadth` is the mix that suits it. `trust` is low where the objects share little.
    """
    blocks = _sample(blocks)
    motion_weight = _motion_weight(blocks, workers)
    alternate = partial(_alternate, blocks, generic, noise, motion_weight, workers)
    learned, people = alternate(suppress_people=True)
    # Where people may or may not be the class, mix the two fits. Suppressing them by half in one
    # fit would not do: self-training tips it wholly to one side.
    if share := float(np.interp(people, PEOPLE_SHARE, [0, 1])):
        kept, _ = alternate(suppress_people=False)
        learned = {name: array + share * (kept[name] - array) for name, array in learned.items()}
    return learned


def _motion_weight(blocks: Sequence[Block], workers: Workers) -> float:
    """From 1 down to 0, where the examples stand still while something else moves."""
    taught = list(filter(_has_examples, blocks))
    if not taught:
        return 1.0
    trusts, moved = _columns(workers.map(motion_in_examples, taught))
    return float(1 - trusts @ np.interp(moved, EXAMPLE_MOTION, [1, 0]) / max(trusts.sum(), 1))


def _alternate(
    blocks: Sequence[Block],
    generic: Generic,
    noise: float,
    motion_weight: float,
    workers: Workers,
    suppress_people: bool,
) -> tuple[Arrays, float]:
    """Find the object's patches, then the direction that tells them apart, and so on.

    Any examples make the first guess, and what they leave out is muted.
    Also returns people's share of what responds, before any are suppressed.
    """
    weights = np.concatenate([block.weights for block in blocks])
    groups = np.unique(np.concatenate([b.groups for b in blocks]), return_inverse=True)[1]
    examples = np.array([boxes is not None for block in blocks for boxes in block.examples])
    bounds = np.cumsum([len(block) for block in blocks])[:-1]
    count = int(groups.max()) + 1
    lessons = workers.keep(prepare, blocks, groups=count, motion_weight=motion_weight)

    salient, surroundings = _columns(workers.map(first_look, lessons))
    context = np.average(surroundings, axis=0, weights=weights) - generic.mean
    identity = np.eye(len(context))
    covariance = generic.covariance + RIDGE * identity
    shares = weights / weights.sum()
    say = examples / (examples.sum() + HALF_SAY)
    if examples.any():
        shares = examples / examples.sum()  # the first guess decides which object is found
        covariance += RIVALRY * say.max() * sum(workers.map(rivals, lessons))
    targets = _of_others(salient - generic.attended, shares, groups)

    escorted = False
    for turn in range(ROUNDS):
        # The first guess is too rough to be told from the context.
        directions = np.split(_discriminants(covariance, targets, context * (turn > 0)), bounds)
        found = workers.map(find_objects, lessons, directions, escorted=escorted)
        objects, peaks, extents, common = _columns(found)
        trusted = weights * (peaks >= np.quantile(peaks, noise))
        trusted /= trusted.sum()
        shares = trusted * (1 - EXAMPLE_SHARE * say.sum()) + EXAMPLE_SHARE * say
        targets = _of_others(objects - generic.mean, shares, groups)
        if turn == ESCORT_ROUND:
            people = max(trusted @ common, common[examples].mean() if examples.any() else 0)
            escorted = suppress_people
            if not escorted:
                covariance += (COMMON_RIDGE - RIDGE) * identity

    agreement = trusted @ _cosines(objects - generic.mean, targets, covariance)

    # Only once: repeated, it would take ever more of the object for background.
    parts = workers.map(scatters, lessons, directions, np.split(trusted, bounds), escorted=escorted)
    within, background, patches = (sum(column) for column in zip(*parts, strict=True))
    if patches:
        covariance += OWN_BACKGROUND * (background / patches - generic.covariance)
    target = trusted[None] @ objects - generic.mean
    narrow = _discriminants(covariance, target, context)
    broad = _discriminants(covariance + EVENNESS * within, target, context)
    learned = {
        "directions": np.concatenate([narrow, broad]),
        "origin": generic.mean,
        "breadth": np.interp([trusted @ np.log(extents)], np.log([SMALL, LARGE]), [0, 1]),
        "trust": np.interp([agreement], [UNRELATED, RELATED], [LEAST_TRUST, 1]),
    }
    return learned, float(people)


def _of_others(rows: NDArray, shares: NDArray, groups: NDArray) -> NDArray:
    """For each image, the mean row of the other groups, or of all where there is no other.

    A direction that has seen an image responds to whatever is peculiar to it, scenery included.
    """
    sums = np.zeros((groups.max() + 1, rows.shape[1]))
    np.add.at(sums, groups, shares[:, None] * rows)
    left = 1 - np.bincount(groups, shares)[groups, None]
    total = sums.sum(axis=0)
    return np.where(left > 1e-6, (total - sums[groups]) / np.maximum(left, 1e-6), total)


def _discriminants(covariance: NDArray, targets: NDArray, context: NDArray) -> NDArray:
    """Each responds with 1 to its target and not positively to the context."""
    whitened = np.linalg.solve(covariance, np.vstack([targets, context]).T).T
    directions, away = whitened[:-1], whitened[-1]
    excess = np.maximum(directions @ context, 0) / (context @ away + 1e-9)
    directions = directions - CONTEXT * excess[:, None] * away
    directions /= np.maximum(np.sum(targets * directions, axis=1, keepdims=True), 1e-3)
    return directions.astype(np.float32)


def _cosines(a: NDArray, b: NDArray, covariance: NDArray) -> NDArray:
    """Row by row, after whitening."""
    whiten = np.linalg.inv(np.linalg.cholesky(covariance)).T
    a, b = a @ whiten, b @ whiten
    return np.sum(a * b, axis=1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1) + 1e-9)


def _sample(blocks: Sequence[Block]) -> list[Block]:
    """Blocks evenly spread over the class's weight, and some that hold examples."""
    if len(blocks) <= MOST_BLOCKS:
        return list(blocks)
    ends = np.cumsum([block.weights.sum() for block in blocks])
    spread = np.searchsorted(ends, (np.arange(MOST_BLOCKS) + 0.5) / MOST_BLOCKS * ends[-1])
    taught = [i for i, block in enumerate(blocks) if _has_examples(block)]
    return [blocks[i] for i in sorted({*spread.tolist(), *taught[:MOST_BLOCKS]})]


def _has_examples(block: Block) -> bool:
    return any(boxes is not None for boxes in block.examples)


def _columns(parts: Sequence[list[tuple]]) -> list[NDArray]:
    """From each block's rows to the class's columns."""
    return [np.array(column) for column in zip(*(r for rows in parts for r in rows), strict=True)]
