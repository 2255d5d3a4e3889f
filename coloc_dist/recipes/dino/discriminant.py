"""Which object the class means: self-trained whitened LDA of its patches against generic ones.

A token's response, (token − generic mean) · direction, is about 1 on the object and 0 elsewhere.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import offsets_of
from coloc_dist.recipes.dino import background, image_stats
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.image_stats import stack
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.recipes.interface import Block, Negatives
from coloc_dist.workers import Workers


def find_discriminant(
    blocks: Sequence[Block], negatives: Negatives, noise: float, workers: Workers
) -> NDArray:
    """Fit with and without motion, and with and without people, as far as each is plausible."""
    [contrast] = workers.map(contrast_of, [negatives])

    def fit_at(motion_scale: float) -> NDArray:
        train = partial(fit_discriminant, blocks, contrast, noise, motion_scale, workers)
        model, person_share = train(suppress_person=True)
        is_person = float(np.interp(person_share, const.PERSON_SHARES, [0, 1]))
        return _interpolate(is_person, lambda: model, lambda: train(suppress_person=False)[0])

    motion = stack(workers.map(image_stats.motion_stats, blocks))
    best_trust, example_trust = float(motion.trust.max()), motion.trust * motion.is_example
    is_parked = np.interp(motion.moving_share, const.EXAMPLE_MOTION, [1, 0])
    parked_share = float(example_trust @ is_parked / max(example_trust.sum(), 1))
    is_mover = best_trust * max(1 - parked_share, 0)
    return _interpolate(is_mover, lambda: fit_at(0), lambda: fit_at(1 / best_trust))


def _interpolate(share: float, low: Callable[[], NDArray], high: Callable[[], NDArray]) -> NDArray:
    """Between two directions. One whose weight is 0 is not fitted.

    A single fit with settings in between would not do: self-training converges to one or the other.
    """
    if share in (0, 1):
        return high() if share else low()
    first = low()
    return first + share * (high() - first)


def contrast_of(negatives: Negatives) -> tuple[NDArray, NDArray]:
    """The mean token that the first estimate must differ from, and a scatter to whiten against.

    Other classes may hold the object or look like it, so they only steer that first estimate.
    """
    generic = background.load()
    mean, scatter = generic.salient_mean, np.zeros_like(generic.covariance)
    for block, weight in (negatives.others, const.OTHERS_WEIGHT), (negatives.named, 1):
        if block:
            images = [PatchFeatures(arrays) for arrays in block.load()]
            shares = np.full(len(images), weight / (len(images) + const.EXAMPLE_PSEUDOCOUNT), "f4")
            mean = mean + shares @ [it.mean_token(it.attention) - mean for it in images]
            if block is negatives.named:
                for image, share in zip(images, shares, strict=True):
                    rows = (image.tokens - generic.mean) * np.sqrt(share * image.attention)[:, None]
                    scatter += const.DISTRACTOR_WEIGHT * rows.T @ rows
    return mean, scatter


def fit_discriminant(
    blocks: Sequence[Block],
    contrast: tuple[NDArray, NDArray],
    noise: float,
    motion_scale: float,
    workers: Workers,
    suppress_person: bool,
) -> tuple[NDArray, float]:
    """Alternate between labelling the object's patches and fitting the LDA direction to them.

    Also returns people's share of what responds before any are suppressed.
    """
    generic = background.load()
    weights = np.concatenate([block.weights for block in blocks])
    groups = np.unique(np.concatenate([b.groups for b in blocks]), return_inverse=True)[1]
    is_example = np.array([boxes is not None for block in blocks for boxes in block.examples])
    bounds = offsets_of([len(block) for block in blocks])[1:-1]
    count = int(groups.max()) + 1
    images = workers.persist(image_stats.prepare, blocks, groups=count, motion_scale=motion_scale)

    initial = stack(workers.map(image_stats.initial_means, images))
    context = np.average(initial.context, axis=0, weights=weights) - generic.mean
    identity = np.eye(len(context))
    unlike, scatter = contrast
    covariance = generic.covariance + const.RIDGE * identity + scatter
    shares = weights / weights.sum()
    example_weight = is_example / (is_example.sum() + const.EXAMPLE_PSEUDOCOUNT)
    if is_example.any():
        shares = is_example / is_example.sum()  # the first estimate decides which object is found
        distractors = sum(workers.map(image_stats.distractor_scatter, images))
        covariance += const.DISTRACTOR_WEIGHT * example_weight.max() * distractors
    targets = _leave_group_out(initial.salient - unlike, shares, groups)

    no_people = False
    for iteration in range(const.ITERATIONS):
        # The first estimate includes some context, so cancelling that would mute the object.
        directions = np.split(_lda(covariance, targets, context * (iteration > 0)), bounds)
        found = stack(workers.map(image_stats.find_object, images, directions, no_people=no_people))
        inliers = weights * (found.peak >= np.quantile(found.peak, noise))
        inliers /= inliers.sum()
        shares = inliers * (1 - const.MAX_EXAMPLE_WEIGHT * example_weight.sum())
        shares += const.MAX_EXAMPLE_WEIGHT * example_weight
        targets = _leave_group_out(found.mean - generic.mean, shares, groups)
        if iteration == const.PERSON_CHECK_ITERATION:
            widespread = np.interp(inliers @ found.shows_people, const.PERSON_IMAGE_SHARES, [0, 1])
            in_examples = found.person_share[is_example].mean() if is_example.any() else 0
            person_share = max(inliers @ found.person_share * widespread, in_examples)
            no_people = suppress_person
            if not suppress_person:
                covariance += (const.PERSON_RIDGE - const.RIDGE) * identity

    # The class's own background is added once. Each repeat would take more of the object for it.
    by_block = np.split(inliers, bounds)
    outside = workers.map(
        image_stats.background_scatter, images, directions, by_block, no_people=no_people
    )
    if total := sum(weight for _, weight in outside):
        own = sum(scatter for scatter, _ in outside) / total
        covariance += const.CLASS_BACKGROUND_WEIGHT * (own - generic.covariance)
    covariance += const.FINAL_RIDGE * identity
    target = inliers[None] @ found.mean - generic.mean
    [direction], [uncancelled] = (_lda(covariance, target, it) for it in (context, 0 * context))
    # An object that covers the border is its own context. It gets back the response that it lost.
    direction += max(1 - float(target[0] @ direction), 0) * uncancelled
    return direction, float(person_share)


def _leave_group_out(rows: NDArray, shares: NDArray, groups: NDArray) -> NDArray:
    """For each image, the mean row of the other groups, or of all where there is no other.

    A direction fitted on an image responds to whatever is peculiar to it, scenery included.
    """
    sums = np.zeros((groups.max() + 1, rows.shape[1]))
    np.add.at(sums, groups, shares[:, None] * rows)
    left = 1 - np.bincount(groups, shares)[groups, None]
    total = sums.sum(axis=0)
    return np.where(left > 1e-6, (total - sums[groups]) / np.maximum(left, 1e-6), total)


def _lda(covariance: NDArray, targets: NDArray, context: NDArray) -> NDArray:
    """C⁻¹ target for each, adjusted to respond with 1 to it and not positively to the context."""
    solved = np.linalg.solve(covariance, np.vstack([targets, context]).T).T
    directions, context_direction = solved[:-1], solved[-1]
    excess = np.maximum(directions @ context, 0) / (context @ context_direction + 1e-9)
    least = const.MIN_TARGET_RESPONSE * np.sum(targets * directions, axis=1, keepdims=True) + 1e-9
    directions = directions - const.CONTEXT_WEIGHT * excess[:, None] * context_direction
    directions /= np.maximum(np.sum(targets * directions, axis=1, keepdims=True), least)
    return directions.astype(np.float32)
