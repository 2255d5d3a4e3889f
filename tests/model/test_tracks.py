import numpy as np
import pytest

from coloc_dist.boxes import Boxes
from coloc_dist.model.tracks import link, smoothed_scores, track_numbers

CHOSEN = (900, 900, 0.9)


def shot_of(*samples):
    """Each box is x, y, a score and perhaps a side. A chosen box far from them comes first."""
    parts = []
    for sample in samples:
        x, y, score, side = np.array([(*box, 10)[:4] for box in (CHOSEN, *sample)]).T
        parts.append(Boxes.of(np.c_[x, y, x + side, y + side], score))
    return Boxes.concatenate(parts)


def further(shot, function):
    values = function(shot, link(shot))
    return [own[1:].tolist() for own in np.split(values, shot.offsets[1:-1])]


def test_like_objects_that_cross_and_never_overlap_themselves_keep_their_tracks():
    shot = shot_of(*([(20 * t, 0, 0.8), (100 - 20 * t, 4, 0.8)] for t in range(6)))
    assert further(shot, track_numbers) == [[1, 2]] * 6


def test_tracks_begin_and_end_anywhere():
    a, b, c = (0, 0, 0.8), (200, 0, 0.8), (400, 0, 0.8)
    shot = shot_of([a], [b, a], [c, b], [], [a])
    assert further(shot, track_numbers) == [[1], [2, 1], [3, 2], [], [4]]


@pytest.mark.parametrize("nearer", [(0, 0, 0.8, 30), (6, 0, 0.03)], ids=["larger", "faint"])
def test_a_track_passes_over_a_nearer_box_that_is_unlike_it(nearer):
    assert further(shot_of([(0, 0, 0.8)], [nearer, (12, 0, 0.8)]), track_numbers) == [[1], [2, 1]]


def test_an_object_that_is_chosen_for_a_while_keeps_its_track_and_its_score():
    shot = shot_of(*[[(0, 0, 0.9)]] * 3)
    shot.xyxy[[2, 3]] = shot.xyxy[[3, 2]]
    assert track_numbers(shot, link(shot)).tolist() == [0, 1, 1, 0, 0, 1]
    assert smoothed_scores(shot, link(shot)) == pytest.approx(shot.score)


@pytest.mark.parametrize("at", range(3))
def test_a_box_of_one_sample_sinks_and_a_dip_is_bridged(at):
    samples = [[(0, 0, 0.8)] for _ in range(3)]
    samples[at] = [(0, 0, 0.2), (300, 0, 0.9)]
    scores = further(shot_of(*samples), smoothed_scores)
    assert scores[at] == pytest.approx([0.6, 0.3])
    assert at == 1 or scores[1] == pytest.approx([0.8])


def test_an_object_that_comes_and_goes_keeps_its_score_as_does_a_shot_of_one_sample():
    box = (0, 0, 0.75)
    assert further(shot_of([], [box], [box], []), smoothed_scores) == [[], [0.75], [0.75], []]
    assert further(shot_of([box]), smoothed_scores) == [[0.75]]


def test_a_crowd_is_followed_in_any_order():
    random = np.random.default_rng(0)
    places, steps = 40 * np.indices((25, 20)).reshape(2, -1).T - 900, random.normal(0, 2, (500, 2))
    orders = [np.arange(500), *(random.permutation(500) for _ in range(3))]
    samples = [np.c_[places + t * steps, np.full(500, 0.8)][it] for t, it in enumerate(orders)]
    assert further(shot_of(*samples), track_numbers) == [(it + 1).tolist() for it in orders]
