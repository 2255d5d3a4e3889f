"""What the blocks of a class tell about its object, round by round. These run on the workers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation

from coloc_dist.recipes.dino import generic
from coloc_dist.recipes.dino.view import View
from coloc_dist.recipes.interface import Arrays, Block

CUT = 0.45  # of an image's peak response: above is object, below is background
EXAMPLE_CUT = 0.25  # the same in a user's box, most of which is object
ATTENTION = 0.5  # its power in a patch's weight; more favours faces over bodies
LONE = 1.5  # added to that in a class of one group, where nothing else is a guide
FAINT = 1e-6  # a weight that counts only where there is nothing else


@dataclass(frozen=True)
class Lesson:
    """One image to learn from. It holds no `View`, whose unpacked tokens are four times larger."""

    arrays: Arrays
    weight: float
    allowed: NDArray
    """`(patches,)` in [0, 1]: where the object may be, given an example or what moves."""
    salience: NDArray
    """`(patches,)`, positive: how much a patch counts, if it is on the object."""
    common: NDArray
    """`(patches,)` bool: on the commonest object of generic photos."""
    example: bool


def prepare(block: Block, groups: int) -> list[Lesson]:
    """`groups` counts the class's videos and distinct photos."""
    statistics = generic.load()
    lessons = []
    for arrays, weight, boxes, motion in zip(
        block.load(), block.weights, block.examples, block.motion(), strict=True
    ):
        view = View(arrays)
        common = (view.tokens - statistics.mean) @ statistics.commonest > 0.5
        if boxes is not None:
            allowed = view.covered(boxes).max(axis=0)
        else:
            allowed = np.ones(len(common)) if motion is None else view.resampled(motion)
        allowed = (allowed + FAINT) / (allowed.max() + FAINT)
        power = ATTENTION + (LONE / groups if motion is None else 0)
        power = power if boxes is None else 0  # a user's box says more than attention does
        salience = allowed * (view.attention / view.attention.max()) ** power
        lessons.append(Lesson(arrays, weight, allowed, salience, common, boxes is not None))
    return lessons


def first_look(lessons: Sequence[Lesson]) -> list[tuple]:
    """For each image, the mean of its salient patches and the mean of its surroundings."""
    rows = []
    for lesson in lessons:
        view = View(lesson.arrays)
        salient = lesson.salience * (1 if lesson.example else np.sqrt(view.attention))
        around = view.attention * (lesson.allowed < 0.1)
        if lesson.example or not around.any():
            around = view.border * (view.attention <= np.median(view.attention)) + FAINT
        rows.append((_mean(view, salient), _mean(view, around)))
    return rows


def strays(block: Block, direction: NDArray) -> list[float]:
    """For each example, the share of what `direction` finds that lies off the user's boxes."""
    shares = []
    for arrays, boxes in zip(block.load(), block.examples, strict=True):
        if boxes is not None:
            view = View(arrays)
            [response] = view.respond(direction[None], generic.load().mean)
            weights = _above(response, CUT, response.max()) * view.attention**ATTENTION
            shares.append(weights @ _away(view, view.covered(boxes).max(axis=0)) / weights.sum())
    return shares


def rivals(lessons: Sequence[Lesson]) -> NDArray:
    """The scatter, about the generic mean, of what draws attention away from examples' boxes."""
    origin = generic.load().mean
    scatter = np.zeros((len(origin), len(origin)), np.float32)
    for lesson in lessons:
        if lesson.example:
            view = View(lesson.arrays)
            away = _away(view, lesson.allowed)
            weights = view.attention[away] / (view.attention[away].sum() + 0.1)  # 0 for a crop
            rows = (view.tokens[away] - origin) * np.sqrt(weights)[:, None]
            scatter += rows.T @ rows
    return scatter


def find_objects(lessons: Sequence[Lesson], directions: NDArray, escorted: bool) -> list[tuple]:
    """For each image, what its own direction finds.

    That is the object's mean token, its peak response, its share of the image, and the share
    of it that is the commonest object.
    """
    rows = []
    for lesson, direction in zip(lessons, directions, strict=True):
        view = View(lesson.arrays)
        on, weights, response = _object(lesson, view, direction, escorted)
        rows.append((_mean(view, weights), response.max(), np.mean(on), weights @ lesson.common))
    return rows


def scatters(
    lessons: Sequence[Lesson], directions: NDArray, shares: NDArray, escorted: bool
) -> tuple[NDArray, NDArray, float]:
    """The scatter within objects, that of the background about the generic mean, and its weight."""
    origin = generic.load().mean
    within, background = np.zeros((2, len(origin), len(origin)), np.float32)
    count = 0.0
    for lesson, direction, share in zip(lessons, directions, shares.tolist(), strict=True):
        view = View(lesson.arrays)
        on, weights, _ = _object(lesson, view, direction, escorted)
        parts = (view.tokens[on] - _mean(view, weights)) * np.sqrt(share * weights[on])[:, None]
        rest = view.tokens[~on] - origin
        within += parts.T @ parts
        background += share * (rest.T @ rest)
        count += share * len(rest)
    return within, background, count


def _object(
    lesson: Lesson, view: View, direction: NDArray, escorted: bool
) -> tuple[NDArray, NDArray, NDArray]:
    """Which patches are on the object, their weights, summing to 1, and the response."""
    [response] = view.respond(direction[None], generic.load().mean)
    peak = response[lesson.allowed > 0.5].max()
    on = _above(response, EXAMPLE_CUT if lesson.example else CUT, peak) & (lesson.allowed > 0.1)
    if escorted and (on & ~lesson.common).any():
        on &= ~lesson.common
    weights = on * lesson.salience
    return on, (weights / weights.sum()).astype(np.float32), response


def _above(response: NDArray, cut: float, peak: float) -> NDArray:
    return response >= min(cut * peak, peak)  # a peak can be negative


def _away(view: View, covered: NDArray) -> NDArray:
    """The patches that neither lie in the boxes nor touch them."""
    return ~binary_dilation((covered > 0.3).reshape(view.grid)).ravel()


def _mean(view: View, weights: NDArray) -> NDArray:
    return (weights / weights.sum()).astype(np.float32) @ view.tokens
