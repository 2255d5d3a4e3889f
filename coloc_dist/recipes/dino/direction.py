"""The class direction: a linear response to tokens, about 1 on the object and 0 elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino.generic import Generic
from coloc_dist.recipes.dino.view import View
from coloc_dist.recipes.interface import Arrays, Block
from coloc_dist.workers import Workers

MOST_BLOCKS = 12  # that a class learns from; accuracy levels off well before
ROUNDS = 7  # each sheds more of what merely comes with the object
CUT = 0.45  # of an image's peak response: above is object, below is background
RIDGE = 0.002  # more whitens less: broader objects, and more of their surroundings
CONTEXT = 1.2  # times the multiple of the context that would just cancel its response
OWN_BACKGROUND = 0.5  # its share of the last covariance; more shrinks objects to their parts
EXAMPLE_SHARE = 0.3  # of the object mean that the user's examples hold, however few they are


@dataclass(frozen=True)
class Lesson:
    """One image to learn from."""

    arrays: Arrays
    weight: float
    allowed: NDArray | None
    """`(patches,)` in [0, 1]: where the object is known to be, by an example or by its motion."""
    example: bool


def learn_direction(
    blocks: Sequence[Block], generic: Generic, noise: float, workers: Workers
) -> Arrays:
    """Alternate between finding the object's patches and the direction that tells them apart."""
    lessons = workers.keep(_lessons, _sample(blocks))
    attended, surroundings, weights, examples = _gather(workers.map(_first_look, lessons))
    context = np.average(surroundings, axis=0, weights=weights) - generic.mean
    shares = _shares(weights, examples, 1 if examples.any() else 0)
    ridge = RIDGE * np.eye(len(context))
    whitening = np.linalg.inv(generic.covariance + ridge)
    learned = _response(whitening @ (shares @ attended - generic.attended), generic)

    for _ in range(ROUNDS):
        objects, peaks = _gather(workers.map(_find_objects, lessons, learned=learned))
        trusted = weights * ((peaks >= np.quantile(peaks, noise)) | examples)
        target = _shares(trusted, examples, EXAMPLE_SHARE) @ objects - generic.mean
        learned = _response(_discriminant(whitening, target, context), generic)

    # Only once: repeated, it would take ever more of the object for background.
    moments = workers.map(_background, lessons, learned=learned, mean=generic.mean)
    scatter, count = map(sum, zip(*moments, strict=True))
    covariance = generic.covariance + OWN_BACKGROUND * (
        scatter / max(count, 1) - generic.covariance
    )
    return _response(_discriminant(np.linalg.inv(covariance + ridge), target, context), generic)


def respond(view: View, learned: Arrays) -> NDArray:
    """`(patches,)`."""
    return view.tokens @ learned["direction"] - learned["offset"]


def _response(direction: NDArray, generic: Generic) -> Arrays:
    direction = direction.astype(np.float32)
    return {"direction": direction, "offset": np.array([direction @ generic.mean])}


def _discriminant(whitening: NDArray, target: NDArray, context: NDArray) -> NDArray:
    """Responds with 1 to the target, and not positively to the context."""
    direction, away = whitening @ target, whitening @ context
    direction -= CONTEXT * max(context @ direction, 0) / (context @ away + 1e-9) * away
    return direction / max(target @ direction, 1e-6)


def _shares(weights: NDArray, examples: NDArray, example_share: float) -> NDArray:
    shares = weights / weights.sum()
    if examples.any():
        return (1 - example_share) * shares + example_share * examples / examples.sum()
    return shares


def _sample(blocks: Sequence[Block]) -> list[Block]:
    """Blocks evenly spread over the class's weight, and some that hold examples."""
    if len(blocks) <= MOST_BLOCKS:
        return list(blocks)
    ends = np.cumsum([block.weights.sum() for block in blocks])
    spread = np.searchsorted(ends, (np.arange(MOST_BLOCKS) + 0.5) / MOST_BLOCKS * ends[-1])
    taught = [i for i, block in enumerate(blocks) if any(e is not None for e in block.examples)]
    return [blocks[i] for i in sorted({*spread.tolist(), *taught[:MOST_BLOCKS]})]


def _gather(parts: Sequence[list[tuple]]) -> list[NDArray]:
    """From each block's rows to the class's columns."""
    return [np.array(column) for column in zip(*(r for rows in parts for r in rows), strict=True)]


def _lessons(block: Block) -> list[Lesson]:
    lessons = []
    for arrays, weight, boxes, motion in zip(
        block.load(), block.weights, block.examples, block.motion(), strict=True
    ):
        view, allowed = View(arrays), None
        if boxes is not None:
            allowed = view.covered(boxes).max(axis=0)
        elif motion is not None:
            allowed = view.resampled(motion)
        if allowed is not None:
            allowed = allowed / allowed.max() if allowed.any() else None
        lessons.append(Lesson(arrays, weight, allowed, boxes is not None))
    return lessons


def _first_look(lessons: Sequence[Lesson]) -> list[tuple]:
    """For each image, the mean of its salient patches and the mean of its surroundings."""
    rows = []
    for lesson in lessons:
        view = View(lesson.arrays)
        salient = view.attention
        around = view.border * (salient <= max(np.median(salient), salient[view.border].min()))
        if lesson.allowed is not None:
            around = around * 1e-6 + salient * (lesson.allowed == 0)
            salient = salient * lesson.allowed
        rows.append((_mean(view, salient), _mean(view, around), lesson.weight, lesson.example))
    return rows


def _find_objects(lessons: Sequence[Lesson], learned: Arrays) -> list[tuple]:
    """For each image, the mean of the patches that respond, and its peak response."""
    rows = []
    for lesson in lessons:
        view = View(lesson.arrays)
        response = respond(view, learned)
        weights = _object(lesson, response) * np.sqrt(view.attention)
        rows.append((_mean(view, weights), response.max()))
    return rows


def _background(lessons: Sequence[Lesson], learned: Arrays, mean: NDArray) -> tuple[NDArray, float]:
    """The weighted scatter of the other patches about the generic mean, and their weight."""
    scatter, count = np.zeros((len(mean), len(mean)), np.float32), 0.0
    for lesson in lessons:
        view = View(lesson.arrays)
        rest = view.tokens[_object(lesson, respond(view, learned)) == 0] - mean
        scatter += np.float32(lesson.weight) * (rest.T @ rest)
        count += lesson.weight * len(rest)
    return scatter, count


def _object(lesson: Lesson, response: NDArray) -> NDArray:
    """`(patches,)` in [0, 1], never all 0."""
    allowed = np.ones_like(response) if lesson.allowed is None else lesson.allowed
    peak = response[allowed > 0.5].max()
    return allowed * (response >= min(CUT * peak, peak))


def _mean(view: View, weights: NDArray) -> NDArray:
    return (weights / weights.sum()).astype(np.float32) @ view.tokens
