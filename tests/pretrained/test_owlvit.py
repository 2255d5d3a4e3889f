"""The real detector, where torch and its weights are at hand."""

import numpy as np
import pytest
from PIL import Image

from coloc_dist.boxes import iou
from coloc_dist.errors import ColocError
from coloc_dist.pretrained import owlvit


@pytest.fixture(scope="module")
def model():
    try:
        return owlvit.CHECKPOINT.load(None, "cpu")
    except ColocError as error:
        pytest.skip(f"needs OWL-ViT: {error}")


def test_its_best_box_is_that_of_the_published_pipeline(model):
    import torch

    pixels = np.full((240, 320, 3), 230, np.uint8)
    pixels[((np.indices((240, 320)).T - [100, 200]) ** 2).sum(axis=2).T < 50**2] = 200, 20, 20
    found = owlvit.detect(pixels, "red ball", None, "cpu")
    assert iou(found.xyxy[:1] * [320, 240, 320, 240], np.array([[150, 50, 250, 150]])) > 0.8

    square = Image.fromarray(pixels).resize((768, 768), Image.Resampling.BICUBIC)
    image = ((np.float32(square) / 255 - owlvit.MEAN) / owlvit.DEVIATION).transpose(2, 0, 1)
    tokens = [49406, 320, 1125, 539, 320, 736, 1069, 49407]  # "a photo of a red ball"
    padded = torch.tensor([tokens + [0] * 8])
    logits = model(padded, torch.from_numpy(image)[None], (padded > 0).long()).logits
    assert found.score[0] == pytest.approx(float(logits.sigmoid().max()), abs=0.03)


def test_a_long_text_is_refused(model):
    owlvit.check(["dog " * 10], None, "cpu")
    with pytest.raises(ColocError, match="too long, by 1 of the 16 tokens"):
        owlvit.check(["dog " * 11], None, "cpu")
