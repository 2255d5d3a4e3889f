"""Telling classes apart in images that are not known to hold them."""

import numpy as np
import pytest

from coloc_dist.boxes import Boxes, offsets_of
from coloc_dist.model.agreement import WIDTH, Profile
from coloc_dist.model.recognition import NEIGHBOURS, RIDGE, recognise, stack
from coloc_dist.nms import crowding, discount_rivals

BOX, SIZES = [0.1, 0.1, 0.6, 0.6], np.array([[100, 100]] * 2)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def learned(mean):
    blank = Profile.read({})
    return blank._replace(mean_appearance=0.7 * mean, slopes=blank.slopes + 1e-9)._asdict()


def scores(stacked, looks, label=0):
    data = {"label": np.full(2, label), "appearance": looks}
    found = Boxes(np.array([BOX, BOX]), np.full(2, 0.95), offsets_of([1, 1]), data)
    return recognise(found, SIZES, stacked, is_unlabelled=True)


def test_a_direction_is_the_ridge_regression_on_the_means():
    means = unit(np.random.default_rng(0).normal(size=(5, WIDTH)) + 1)
    points = 0.7 * means
    expected = np.linalg.solve(points.T @ points + RIDGE * np.eye(WIDTH), points.T).T
    assert np.allclose(stack([*map(learned, means)])["identity"], expected, atol=1e-5)


@pytest.mark.parametrize("classes", [2, NEIGHBOURS, 600])
def test_a_look_alike_is_not_taken_for_the_class_however_many_there_are(classes):
    means = unit(np.random.default_rng(0).normal(size=(classes, WIDTH)))
    means[1] = unit(means[0] + 0.8 * means[1])
    own, other = scores(stack([*map(learned, means)]), 0.7 * means[:2])
    assert own > 0.5 > 0.1 > other


def test_a_class_without_a_profile_goes_by_the_head_alone():
    own, other = scores(stack([{}, {}]), np.eye(2, WIDTH))
    assert own == other > 0.5


def test_of_two_classes_on_one_object_only_the_likelier_stays_sure():
    xyxy = np.array([BOX, BOX, BOX, [0.5, 0.5, 1, 1], BOX])
    before, classes = np.array([0.8, 0.9, 0.7, 0.6, 0.55]), np.array([0, 1, 1, 0, 0])
    after = discount_rivals(xyxy, before, classes, offsets_of([4, 1]), 0.6)
    assert after[0] == pytest.approx(0.8 * 0.1 / (1 - 0.8 * 0.9), abs=1e-4)
    assert after[[1, 3, 4]].tolist() == [0.9, 0.6, 0.55] and after[2] > 0.5


def test_crowding_is_the_best_overlap_with_another_box_of_the_image():
    xyxy = np.array([[0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6], [0, 0, 2, 2]], float)
    found = crowding(xyxy, np.array([0.9, 0.4, 1, 1]), offsets_of([3, 1]))
    assert found == pytest.approx([0.4 * 0.5, 0.9 * 0.5, 0, 0])
