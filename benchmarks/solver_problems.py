"""The problems of the solver's benchmarks: real boxes from `sift`, built by the product's model."""

import argparse
import time
from functools import partial
from pathlib import Path

import av
import numpy as np
import scipy.io

from coloc_dist.model.problem import build_problem
from coloc_dist.recipes.interface import Block, Negatives, Recipe
from coloc_dist.settings import Settings
from coloc_dist.stages.images import BLOCK_IMAGES
from coloc_dist.workers import INLINE

STRIDE = 5  # frames of a clip between those that are described


def data_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    return parser.parse_args().data


def timed(function, *args, repeats=1, **options):
    """The function's result, and the least CPU seconds that it took."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*args, **options)
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def authors_problem(data):
    """H, c and the boxes per frame. Every edge is present, so the frames are free of each other."""
    stored = scipy.io.loadmat(data / "authors-qp" / "aeroplane_data_small.mat")
    _, counts = np.unique(stored["var_index"][:, :2], axis=0, return_counts=True)
    return stored["A"] / 2, stored["b"].ravel(), counts


def describe(images):
    """What `sift` extracts from each RGB image."""
    return list(map(Recipe(Settings.of(recipe="sift")).extract, images))


def describe_clips(data):
    clips = []
    for path in sorted((data / "davis" / "videos").glob("*/*.mp4")):
        with av.open(path) as video:
            frames = (f for index, f in enumerate(video.decode(video=0)) if index % STRIDE == 0)
            clips.append(describe(frame.to_ndarray(format="rgb24") for frame in frames))
    return clips


def videos_problem(clips, videos, length, **settings):
    """Each video takes every 10th frame of a clip, turning back at its ends.

    A turn is sometimes half a step, so that a long video does not repeat itself. The videos made
    from one clip count as one for the similarity term, which would otherwise match copies.
    """
    rng = np.random.default_rng(0)
    frames, groups = [], []
    for video in range(videos):
        clip = clips[video % len(clips)]
        position, step = video // len(clips) % len(clip), 2
        for _ in range(length):
            frames.append(clip[position])
            if not 0 <= position + step < len(clip):
                step = -step
                position -= np.sign(step) * rng.integers(2)
            position += step
        groups += [video % len(clips)] * length
    return _problem(frames, np.arange(videos).repeat(length), np.array(groups), settings)


def images_problem(images, **settings):
    return _problem(images, np.arange(len(images)), np.arange(len(images)), settings)


def _problem(images, shots, groups, settings):
    settings = Settings.of(recipe="sift", **settings)
    recipe = Recipe(settings)
    blocks = []
    for first in range(0, len(images), BLOCK_IMAGES):
        own = slice(first, first + BLOCK_IMAGES)
        count = len(images[own])
        nothing = [None] * count
        block = Block(
            load=partial(list, images[own]),
            motion=nothing.copy,
            groups=groups[own],
            weights=np.ones(count),
            examples=nothing,
            given=nothing,
            sizes=None,
            zoom=None,
        )
        blocks.append(block)
    model = recipe.fit(blocks, Negatives(), INLINE)
    proposals = [recipe.add_histograms(recipe.propose(it, model), it) for it in blocks]
    return build_problem(proposals, shots, groups, settings)
