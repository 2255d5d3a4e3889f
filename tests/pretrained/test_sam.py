"""The real model."""

import numpy as np
import pytest

from coloc_dist.errors import ColocError
from coloc_dist.masks import decode
from coloc_dist.pretrained import sam
from coloc_dist.pretrained.outlines import outline
from tests.pretrained.painted import bounds, paint


@pytest.fixture(scope="module")
def network():
    try:
        return sam.SAM.load(None, "cpu")
    except ColocError as error:
        if str(error).startswith("Cannot load"):
            raise
        pytest.skip(str(error))


def test_it_outlines_large_and_small_objects_whatever_the_other_boxes(network):
    size, truth = np.array([2400, 1600]), np.array([[600, 300, 1500, 1200], [2000, 90, 2012, 102]])
    pixels, boxes = paint(size, *truth), truth + np.array([[-40, 30, 50, 40], [-1, 0, 1, 1]])
    found = outline(network, pixels, size, boxes)
    for one, box, error in zip(found, truth, [16, 2], strict=True):
        assert np.abs(bounds(one.counts, size[1]) - box).max() <= error
        assert decode(one.counts, size[1]).pixels.mean() > 0.85
    assert outline(network, pixels, size, np.r_[boxes[:1] + 9, boxes[:1]])[1] == found[0]


def test_in_float32_it_equals_the_forward_pass_of_transformers(network, monkeypatch):
    import torch
    from transformers import Sam2Model

    model, grid = Sam2Model.from_pretrained(sam.SAM.locate(None)), sam.SIDE // 16
    model.backbone_feature_sizes = [(grid * it, grid * it) for it in (4, 2, 1)]
    model.prompt_encoder.image_embedding_size = grid, grid
    monkeypatch.setattr(sam, "has_bfloat16", lambda device: False)
    pixels, box = paint((sam.SIDE, sam.SIDE), (90, 40, 300, 200)), np.array([[0.2, 0.1, 0.7, 0.5]])
    [(logits, quality)] = sam.Network(model.requires_grad_(False))(pixels, box)
    image = torch.tensor((pixels - sam.MEAN) / sam.DEVIATION).permute(2, 0, 1)[None]
    expected = model(image, input_boxes=torch.tensor(1024 * box[None]).float())
    assert np.allclose(logits, expected.pred_masks[0, 0].numpy(), atol=0.01)
    assert np.allclose(quality, expected.iou_scores[0, 0].numpy(), atol=0.001)
