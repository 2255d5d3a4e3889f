"""What the blocks of a class tell about its object, round by round. These run on the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation

from coloc_dist.recipes.dino import generic
from coloc_dist.recipes.dino.search import motion_focus, trust_in_motion
from coloc_dist.recipes.dino.view import View
from coloc_dist.recipes.interface import Arrays, Block

CUT = 0.45  # of an image's peak response: above is object, below is background
EXAMPLE_CUT = 0.25  # the same in a user's box, most of which is object
ATTENTION = 0.5  # its power in a patch's weight; more favours faces over bodies
LONE = 1.5  # added to that in a class of one group, where nothing else is a guide
ONE_PERSON = 0.01  # share of an image's patches at which it surely shows people
FAINT = 1e-6  # a weight that counts only where there is nothing else


class Guide(NamedTuple):
    """One account of where an image's object may be. Each array is `(patches,)`."""

    allowed: NDArray
    """In [0, 1], with a peak of 1: an example's boxes, what moves, or everywhere."""
    salience: NDArray
    """Positive: how much a patch counts, if it is on the object."""


@dataclass(frozen=True)
class Lesson:
    """One image to learn from. It holds no `View`, whose unpacked tokens are four times larger."""

    arrays: Arrays
    still: Guide
    """Without regard to motion."""
    moving: Guide
    motion_trust: float
    """In [0, 1]: the most weight that `moving` may have."""
    common: NDArray
    """`(patches,)` bool: on the commonest object of generic photos."""
    example: bool

    def guides(self, trust: float) -> list[tuple[float, Guide]]:
        """Those that count at some trust in motion, with their weights."""
        return [pair for pair in ((1 - trust, self.still), (trust, self.moving)) if pair[0] > 0]


def prepare(block: Block, groups: int, motion_scale: float) -> list[Lesson]:
    """`groups` counts the class's videos and distinct photos. Trust in motion is scaled."""
    statistics = generic.load()
    lessons = []
    for arrays, boxes, motion in zip(block.load(), block.examples, block.motion(), strict=True):
        view = View(arrays)
        common = (view.tokens - statistics.mean) @ statistics.commonest > 0.5
        moved = motion_focus(view, motion)
        if boxes is None:
            still = _guide(view, np.ones(len(common)), ATTENTION + LONE / groups)
            trust = min(motion_scale * float(moved.max()), 1)
        else:  # a user's box says more than attention or motion does
            still, trust = _guide(view, view.covered(boxes).max(axis=0), 0), 0.0
        moving = _guide(view, moved, ATTENTION)
        lessons.append(Lesson(arrays, still, moving, trust, common, boxes is not None))
    return lessons


def _guide(view: View, where: NDArray, power: float) -> Guide:
    allowed = (where / max(where.max(), 1e-9) + FAINT).astype(np.float32)
    allowed /= allowed.max()
    return Guide(allowed, allowed * (view.attention / view.attention.max()) ** power)


def first_look(lessons: Sequence[Lesson]) -> list[tuple]:
    """For each image, the mean of its salient patches and the mean of its surroundings."""
    rows = []
    for lesson in lessons:
        view = View(lesson.arrays)
        means = np.zeros((2, view.tokens.shape[1]), np.float32)
        for share, guide in lesson.guides(lesson.motion_trust):
            salient = guide.salience * (1 if lesson.example else np.sqrt(view.attention))
            around = view.attention * (guide.allowed < 0.1)
            if lesson.example or not around.any():
                around = view.border * (view.attention <= np.median(view.attention)) + FAINT
            means += share * np.stack([_mean(view, salient), _mean(view, around)])
        rows.append(tuple(means))
    return rows


def survey_motion(block: Block) -> list[tuple]:
    """For each image: the trust in its motion, if it is an example, and how much of that moves."""
    rows = []
    for image, (boxes, motion) in enumerate(zip(block.examples, block.motion(), strict=True)):
        trust, moved = 0.0 if motion is None else float(motion.max()), 0.0
        if trust and boxes is not None:
            view = View(block.load()[image])
            inside = view.covered(boxes).max(axis=0)
            moved = inside @ motion_focus(view, motion) / (trust * inside.sum() + 1e-9)
        rows.append((trust, boxes is not None, moved))
    return rows


def rivals(lessons: Sequence[Lesson]) -> NDArray:
    """The scatter, about the generic mean, of what draws attention away from examples' boxes."""
    origin = generic.load().mean
    scatter = np.zeros((len(origin), len(origin)), np.float32)
    for lesson in lessons:
        if lesson.example:
            view = View(lesson.arrays)
            away = _away(view, lesson.still.allowed)
            weights = view.attention[away] / (view.attention[away].sum() + 0.1)  # 0 for a crop
            rows = (view.tokens[away] - origin) * np.sqrt(weights)[:, None]
            scatter += rows.T @ rows
    return scatter


def find_objects(lessons: Sequence[Lesson], directions: NDArray, escorted: bool) -> list[tuple]:
    """For each image, what its own direction finds.

    That is the object's mean token, its peak response, its share of the image, the share of it
    that is people, and the belief that the image shows people at all.
    """
    rows = []
    for lesson, direction in zip(lessons, directions, strict=True):
        view = View(lesson.arrays)
        on, weights, response = _object(lesson, view, direction, escorted)
        people = weights @ lesson.common, min(lesson.common.mean() / ONE_PERSON, 1)
        rows.append((_mean(view, weights), response.max(), np.mean(on), *people))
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
        some, other = on > 0, on < 1
        parts = (view.tokens[some] - _mean(view, weights)) * np.sqrt(share * weights[some])[:, None]
        rest = (view.tokens[other] - origin) * np.sqrt(share * (1 - on[other]))[:, None]
        within += parts.T @ parts
        background += rest.T @ rest
        count += share * float(np.sum(1 - on))
    return within, background, count


def _object(
    lesson: Lesson, view: View, direction: NDArray, escorted: bool
) -> tuple[NDArray, NDArray, NDArray]:
    """The belief that each patch is on the object, weights summing to 1, and the response."""
    [response] = view.respond(direction[None], generic.load().mean)
    cut = EXAMPLE_CUT if lesson.example else CUT
    belief, weights = np.zeros((2, len(response)), np.float32)
    trust = lesson.motion_trust * trust_in_motion(response, lesson.moving.allowed)
    for share, (allowed, salience) in lesson.guides(trust):
        on = _above(response, cut, response[allowed > 0.5].max()) & (allowed > 0.1)
        if escorted and (on & ~lesson.common).any():
            on &= ~lesson.common
        belief += share * on
        weights += share * on * salience / (on @ salience)
    return belief, weights, response


def _above(response: NDArray, cut: float, peak: float) -> NDArray:
    return response >= min(cut * peak, peak)  # a peak can be negative


def _away(view: View, covered: NDArray) -> NDArray:
    """The patches that neither lie in the boxes nor touch them."""
    return ~binary_dilation((covered > 0.3).reshape(view.grid)).ravel()


def _mean(view: View, weights: NDArray) -> NDArray:
    return (weights / weights.sum()).astype(np.float32) @ view.tokens
