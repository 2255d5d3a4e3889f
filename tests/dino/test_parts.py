import numpy as np
import pytest

from coloc_dist.recipes.dino import background, extract
from coloc_dist.recipes.dino.box_features import appearances, box_features, layouts
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.settings import Settings
from tests.dino.painted import (
    DISTRACTOR,
    OBJECT,
    PaintedBackbone,
    boxes_at_random,
    paint,
    painted_backbone,  # noqa: F401
)


def features_of(image, patches=48):
    return PatchFeatures(extract.extract(image, Settings.of(patches=patches)))


def test_stored_arrays_give_back_the_tokens_and_the_strong_links():
    image = paint(0, (OBJECT, [0.2, 0.2, 0.7, 0.7]))
    [encoded], features = PaintedBackbone(None).encode([image], 48), features_of(image)
    assert np.allclose(features.tokens, encoded.tokens.reshape(-1, 384), atol=3e-3)
    assert np.allclose(features.affinity, (encoded.links + encoded.links.T) / 2, atol=0.01)


def test_covered_patches_add_up_to_the_boxes_area():
    boxes = boxes_at_random(5, size=0.3)
    assert np.allclose(features_of(paint(0)).coverage(boxes).mean(axis=1), 0.09)


def test_background_statistics_are_balanced_and_find_the_commonest_object(tmp_path):
    box = [0.25, 0.17, 0.75, 0.83]
    kinds = [OBJECT] * 20 + [DISTRACTOR, *range(100, 109)]
    images = [features_of(paint(i, (kind, box))) for i, kind in enumerate(kinds)]
    background.estimate(images).save(tmp_path / "generic.npz")
    fitted = background.load(tmp_path / "generic.npz")

    centre = 3 * 8 + 4
    common, rare = (images[i].tokens[centre] - fitted.mean for i in (0, 20))
    assert common @ fitted.person_direction > 0.8 > 0.3 > rare @ fitted.person_direction
    unbalanced = np.concatenate([features.tokens for features in images]).mean(axis=0)
    assert (unbalanced - fitted.mean) @ fitted.person_direction > 0.03


def test_layout_features_tell_a_whole_object_from_a_part_and_a_pair_at_any_size_or_place():
    def figure(x0, y0, x1, y1):
        neck = (2 * y0 + y1) / 3
        return (OBJECT, [x0, y0, x1, neck]), (DISTRACTOR, [x0, neck, x1, y1])

    def described(things, boxes):
        image = paint(0, *things)
        return layouts(box_features(features_of(image, 768), np.array(boxes)))

    large, small, below = [0.25, 0.125, 0.75, 0.875], [0, 0, 0.25, 0.5], [0, 0.5, 0.25, 1]
    [whole] = described(figure(*large), [large]).astype(float)
    others = described(
        [*figure(*small), *figure(*below)], [small, [0, 0.25, 0.25, 0.5], [0, 0, 0.25, 1]]
    )
    same, part, pair = np.linalg.norm(others - whole, axis=1)
    assert same < min(part, pair) / 2


def test_appearance_tells_kinds_apart_at_any_size_or_place():
    boxes = np.array([[0, 0, 0.5, 0.5], [0.75, 0, 1, 0.33], [0, 0.5, 0.5, 1]])
    image = paint(0, *zip([OBJECT, OBJECT, DISTRACTOR], boxes, strict=True))
    looks = appearances(box_features(features_of(image), boxes)).astype(float)
    assert looks[:2] @ looks[0] == pytest.approx([1, 1], abs=0.05)
    assert abs(looks[2] @ looks[0]) < 0.3
