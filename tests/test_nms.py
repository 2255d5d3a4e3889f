"""The NMS kernel against the plain formulas."""

import numpy as np
import pytest

from coloc_dist.boxes import area, intersection, iou
from coloc_dist.nms import nms


@pytest.mark.parametrize("threshold", [0.4, 0.6, 0.85])
@pytest.mark.parametrize("over_smaller", [False, True])
def test_nms_equals_the_plain_formula(threshold, over_smaller):
    rng = np.random.default_rng(0)
    for _ in range(50):
        # A coarse grid gives equal scores, empty boxes, and overlaps exactly at the threshold.
        corners = rng.integers(0, 4, (60, 2))
        xyxy = np.hstack([corners, corners + rng.integers(0, 11, (60, 2))]) / 14
        scores = rng.integers(0, 9, 60) / 8
        if over_smaller:
            smaller = np.minimum.outer(area(xyxy), area(xyxy))
            overlaps = intersection(xyxy, xyxy) >= threshold * smaller
        else:
            overlaps = iou(xyxy, xyxy) > threshold
        kept = []
        for box in sorted(range(60), key=lambda box: -scores[box]):
            if not overlaps[box, kept].any():
                kept.append(box)
        assert nms(xyxy, scores, threshold, over_smaller).tolist() == kept


def test_no_boxes():
    assert nms(np.empty((0, 4)), np.empty(0), 0.5).tolist() == []
