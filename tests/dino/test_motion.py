"""Motion maps, whose peak says how far to trust them."""

import cv2
import numpy as np

from coloc_dist.recipes.motion import motion_maps

FRAMES = 7
NOISE = np.random.default_rng(0).uniform(0, 160, (16, 32, 3)).astype(np.float32)
SCENERY = cv2.resize(NOISE, (128, 64), interpolation=cv2.INTER_CUBIC).clip(0, 160)


def maps(pan=0.0, side=12, contrast=90):
    """A square crosses a scene, while the camera pans by so many pixels in all."""
    frames = []
    for i, shift in enumerate(np.linspace(0, pan, FRAMES)):
        frame = cv2.warpAffine(SCENERY, np.array([[1, 0, -shift], [0, 1, 0]]), (96, 64))
        frame[40 : 40 + side, 13 * i : 13 * i + side] += contrast
        frames.append(frame.astype(np.uint8))
    return motion_maps(frames, np.zeros(FRAMES, int))


def trust(**scene):
    return np.mean([0 if motion is None else motion.max() for motion in maps(**scene)])


def test_a_fixed_camera_maps_exactly_what_moves():
    for i, motion in enumerate(maps()):
        expected = np.zeros((64, 96))
        expected[40:52, 13 * i : 13 * i + 12] = 1
        assert np.array_equal(motion, expected)


def test_stills_short_shots_and_empty_scenes_have_no_map():
    frames = [np.full((64, 96, 3), level, np.uint8) for level in (0, 100, 200)]
    assert motion_maps(frames, np.array([0, 1, 1])) == [None] * 3
    assert maps(side=0) == [None] * FRAMES


def test_trust_fades_as_the_camera_begins_to_pan():
    trusts = [trust(pan=pan) for pan in np.arange(0, 5, 0.01)]
    assert (trusts[0], trusts[-1]) == (1, 0)
    assert np.abs(np.diff(trusts)).max() < 0.15


def test_a_slow_pan_over_a_still_scene_is_not_motion():
    assert trust(pan=1.5, side=0) == 0


def test_trust_grows_as_a_small_mover_stands_out():
    trusts = [trust(side=4, contrast=contrast) for contrast in range(10, 120)]
    assert (trusts[0], trusts[-1]) == (0, 1)
    assert np.abs(np.diff(trusts)).max() < 0.15
