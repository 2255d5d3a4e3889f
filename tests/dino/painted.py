"""Painted scenes, and a stand-in for the backbone that reads their colours, so no weights.

Red gives a patch's kind, green the instance, and blue how much attention it draws.
The box head is the shipped one.
"""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from coloc_dist.boxes import iou
from coloc_dist.recipes.dino import background, extract
from coloc_dist.recipes.dino.backbone.patches import grid_of
from coloc_dist.recipes.dino.constants import PERSON_RIDGE
from coloc_dist.recipes.dino.probes import responses
from coloc_dist.recipes.interface import Block, Negatives
from coloc_dist.stages.windows import crop
from coloc_dist.workers import INLINE

HEIGHT, WIDTH = 120, 160
OBJECT, PERSON, DISTRACTOR = 250, 200, 150  # kinds; any below 100 is scenery
SALIENT, DULL = 200, 20
NO_NEGATIVES = Negatives()


def _kinds():
    statistics = background.load()
    spread = np.linalg.cholesky(statistics.covariance + 1e-6 * np.eye(384))
    kinds = np.random.default_rng(0).normal(size=(256, 384)) @ spread.T
    kinds -= np.outer(kinds @ statistics.person_direction, person := _person(statistics))
    kinds[PERSON] = person
    return statistics.mean + kinds


def _person(statistics):
    token = (statistics.covariance + PERSON_RIDGE * np.eye(384)) @ statistics.person_direction
    return token / (token @ statistics.person_direction)


KINDS = _kinds()


class PaintedBackbone:
    def __init__(self, settings):
        pass

    def prepare(self):
        pass

    def encode(self, images, patches):
        return (_encode(image, patches) for image in images)


@pytest.fixture(autouse=True)
def painted_backbone(monkeypatch):
    """A test module that imports this runs on the stand-in."""
    monkeypatch.setattr(extract, "Backbone", PaintedBackbone)


def _encode(image, patches):
    rows, columns = grid_of(*image.shape[:2], patches)
    small = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
    kind, instance, salience = small.reshape(-1, 3).T.astype(int)
    tokens = KINDS[kind] + np.random.default_rng(image.sum()).normal(0, 0.01, (len(kind), 384))
    tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
    places = np.indices((rows, columns)).reshape(2, -1).T
    links = np.exp(-np.sum((places[:, None] - places) ** 2, axis=2) / 8)
    links *= 0.01 + ((kind[:, None] == kind) & (instance[:, None] == instance))
    return SimpleNamespace(
        tokens=tokens.reshape(rows, columns, -1),
        attention=((salience + 1) / (salience + 1).sum()).reshape(rows, columns),
        links=links / links.sum(axis=1, keepdims=True),
    )


def paint(scenery, *things, size=(WIDTH, HEIGHT)):
    """Each thing is a kind and a box in fractions, and perhaps a salience."""
    image = np.full((*size[::-1], 3), (scenery, 0, DULL), np.uint8)
    for instance, (kind, box, *salience) in enumerate(things, 1):
        x0, y0, x1, y1 = np.rint(np.multiply(box, [*size] * 2)).astype(int)
        image[y0:y1, x0:x1] = kind, 40 * instance % 251, *(salience or [SALIENT])
    return image


def boxes_at_random(count, size=0.4, within=(0, 0, 1, 1)):
    low, high = np.add(within[:2], 0.03), np.subtract(within[2:], size + 0.03)
    corners = np.random.default_rng(count).uniform(low, high, (count, 2))
    return np.hstack([corners, corners + size])


def block_of(recipe, images, **fields):
    stored, count = list(map(recipe.extract, images)), len(images)
    groups = fields.get("groups", np.arange(count))
    defaults = {
        "load": lambda: stored,
        "motion": lambda: [None] * count,
        "groups": groups,
        "weights": 1 / np.bincount(groups)[groups],
        "examples": [None] * count,
        "given": [None] * count,
        "sizes": np.array([image.shape[1::-1] for image in images]),
        "zoom": lambda windows, patches: (
            recipe.extract_window(crop(images[i], it), patches)
            for i in windows
            for it in windows[i]
        ),
    }
    return Block(**defaults | fields)


def proposal_of(recipe, images, model=None, negatives=NO_NEGATIVES, **fields):
    """With the class's own model, unless one is given."""
    block = block_of(recipe, images, **fields)
    return recipe.propose(block, model or recipe.fit([block], negatives, INLINE))


def best_overlaps(proposal, truth):
    """Of the first images' best candidates with their true boxes."""
    best = proposal.candidates.xyxy[proposal.candidates.offsets[:-1]]
    return iou(best, np.array(truth)).diagonal()


def response(model, kind):
    """Of a class model's LDA: about 1 to its object, and 0 to the rest."""
    token = KINDS[kind] / np.linalg.norm(KINDS[kind])
    return float(responses(token[None], model["probes"])[0, 0])


def assert_valid(proposal):
    """What `Proposal` promises the later stages."""
    candidates, detections = proposal.candidates, proposal.detections
    assert candidates.counts.min() >= 1
    assert 0 < candidates.data["prior"].min() <= candidates.data["prior"].max() <= 1
    assert 0 <= detections.xyxy.min() <= detections.xyxy.max() <= 1
    assert (detections.xyxy[:, 2:] > detections.xyxy[:, :2]).all()
    assert 0 <= detections.score.min() <= detections.score.max() <= 1
    for i, count in enumerate(candidates.counts):
        assert np.array_equal(detections.image(i).xyxy[:count], candidates.image(i).xyxy)
    for values, rows in (
        (proposal.evidence, candidates.counts),
        (proposal.image_features.vectors, candidates.counts),
        (proposal.box_features.vectors, candidates),
        (proposal.appearances, detections),
    ):
        assert len(values) == len(rows)
        assert np.isfinite(values).all()
