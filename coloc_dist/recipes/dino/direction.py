"""The class direction: a linear response to tokens, about 1 on the object and 0 elsewhere."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino.generic import COMMON_RIDGE, RIDGE, Generic
from coloc_dist.recipes.dino.lessons import (
    find_objects,
    first_look,
    prepare,
    rivals,
    scatters,
    survey_motion,
)
from coloc_dist.recipes.interface import Arrays, Block
from coloc_dist.workers import Workers

MOST_BLOCKS = 8  # that a class learns from; accuracy levels off well before
ROUNDS = 8  # each sheds more of what merely comes with the object
ESCORT_ROUND = 2  # by which the object is clear enough to tell whether it is the commonest one
CONTEXT = 1.2  # times the multiple of the context that would just cancel its response
LEAST_SCALE = (
    0.5  # of the target's first response; less blows up an object that is like its context
)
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
PEOPLED = 0.5, 0.8  # share of the images that show people; a class's object is in nearly all
EXAMPLE_MOTION = 0.05, 0.25  # share of the examples' boxes that moves: from parked to moving


def learn_direction(
    blocks: Sequence[Block], generic: Generic, noise: float, workers: Workers
) -> Arrays:
    """Two `directions` from an `origin`.

    The narrow one favours the object's most telling parts, the broad one responds evenly to all of
    it, and `breadth` is the mix that suits it. `trust` is low where the objects share little.
    """
    blocks = _sample(blocks)
    fit = partial(_fit, blocks, generic, noise, workers)
    surest, say = _motion_evidence(blocks, workers)
    return _mix(surest * say, lambda: fit(motion_scale=0), lambda: fit(motion_scale=1 / surest))


def _mix(share: float, low: Callable[[], Arrays], high: Callable[[], Arrays]) -> Arrays:
    """Interpolate between two fits, making only those that count.

    One fit with settings in between would not do: self-training tips it wholly to one side.
    """
    if share in (0, 1):
        return high() if share else low()
    first, second = low(), high()
    return {name: array + share * (second[name] - array) for name, array in first.items()}


def _motion_evidence(blocks: Sequence[Block], workers: Workers) -> tuple[float, float]:
    """The most that any frame's motion is trusted, and a factor that is 0 for parked examples."""
    trusts, examples, moved = _columns(workers.map(survey_motion, blocks))
    shown = trusts * examples
    parked = shown @ np.interp(moved, EXAMPLE_MOTION, [1, 0]) / max(shown.sum(), 1)
    return float(trusts.max()), max(1 - float(parked), 0)


def _fit(
    blocks: Sequence[Block], generic: Generic, noise: float, workers: Workers, motion_scale: float
) -> Arrays:
    """Treat people as background, as far as they are not the class."""
    alternate = partial(_alternate, blocks, generic, noise, motion_scale, workers)
    learned, people = alternate(suppress_people=True)
    share = float(np.interp(people, PEOPLE_SHARE, [0, 1]))
    return _mix(share, lambda: learned, lambda: alternate(suppress_people=False)[0])


def _alternate(
    blocks: Sequence[Block],
    generic: Generic,
    noise: float,
    motion_scale: float,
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
    lessons = workers.persist(prepare, blocks, groups=count, motion_scale=motion_scale)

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
        objects, peaks, extents, common, peopled = _columns(found)
        trusted = weights * (peaks >= np.quantile(peaks, noise))
        trusted /= trusted.sum()
        shares = trusted * (1 - EXAMPLE_SHARE * say.sum()) + EXAMPLE_SHARE * say
        targets = _of_others(objects - generic.mean, shares, groups)
        if turn == ESCORT_ROUND:
            people = trusted @ common * np.interp(trusted @ peopled, PEOPLED, [0, 1])
            people = max(people, common[examples].mean() if examples.any() else 0)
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
    least = LEAST_SCALE * np.sum(targets * directions, axis=1, keepdims=True) + 1e-9
    directions = directions - CONTEXT * excess[:, None] * away
    directions /= np.maximum(np.sum(targets * directions, axis=1, keepdims=True), least)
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
