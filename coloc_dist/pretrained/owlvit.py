"""OWL-ViT B/32 (Minderer et al., 2022), an open-vocabulary detector: boxes from a few words."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coloc_dist.boxes import Boxes
from coloc_dist.errors import ColocError
from coloc_dist.pretrained.hub import Checkpoint, has_bfloat16

CHECKPOINT = Checkpoint(
    "google/owlvit-base-patch32",
    "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    {
        "config.json": "b5934e0d2933194b8a85f93674e577feaa1a1ba2dc1d143b2d5e5305ff7a9d7c",
        "merges.txt": "9fd691f7c8039210e0fced15865466c65820d09b63988b0174bfe25de299051a",
        "vocab.json": "e089ad92ba36837a0d31433e555c8f45fe601ab5c221d4f607ded32d9f7a4349",
        "model.safetensors": "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b",
    },
    "OwlViTForObjectDetection",
    needed_by="--prompt",
    folder_option="--prompt-weights",
)
SIDE = 768  # of the square that an image is stretched to
MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32)
DEVIATION = np.array([0.26862954, 0.26130258, 0.27577711], np.float32)
MAX_TOKENS = 16
PREFIX = "a photo of a "  # as in the model's training; without it, scores are several times lower
NMS_IOU = 0.5  # above which two boxes are one; more keeps repeats, and overlapping objects
MAX_BOXES = 100  # of an image; more take more room, and have next to no score


def check(texts: Iterable[str], folder: str | None, device: str) -> None:
    """Raise `ColocError` unless this machine can run the model on these texts."""
    CHECKPOINT.load(folder, device)
    for text in texts:
        _tokens(text, folder)


def detect(pixels: NDArray, text: str, folder: str | None, device: str) -> Boxes:
    """The distinct boxes of a `(height, width, 3)` uint8 RGB image, in fractions, best first."""
    model = CHECKPOINT.load(folder, device)
    import torch  # after `load`, which explains its absence

    from coloc_dist.nms import nms  # numba is slow to import, and a client has no use for it

    square = np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BICUBIC))
    image = torch.from_numpy((square / np.float32(255) - MEAN) / DEVIATION).permute(2, 0, 1)
    with torch.inference_mode():
        words = model.owlvit.text_model(torch.tensor([_tokens(text, folder)], device=device))
        query = model.owlvit.text_projection(words.pooler_output)
        with torch.autocast(device, torch.bfloat16, enabled=has_bfloat16(device)):
            grid = model.image_embedder(image[None].to(device))[0].float()
        patches = grid.flatten(1, 2)
        scores = model.class_predictor(patches, query[None])[0].sigmoid().cpu().numpy().ravel()
        centres, sides = np.hsplit(model.box_predictor(patches, grid)[0].double().cpu().numpy(), 2)
    xyxy = np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, 1)
    return Boxes.of(xyxy, scores)[nms(xyxy, scores, NMS_IOU)[:MAX_BOXES]]


def _tokens(text: str, folder: str | None) -> list[int]:
    tokens = _tokenizer(folder)(PREFIX + text, verbose=False)["input_ids"]
    if (excess := len(tokens) - MAX_TOKENS) > 0:
        raise ColocError(
            f"--prompt {text!r} is too long, by {excess} of the {MAX_TOKENS} tokens that OWL-ViT "
            "reads. Name the object in a few words."
        )
    return tokens


@lru_cache(maxsize=1)
def _tokenizer(folder: str | None) -> Any:
    from transformers import CLIPTokenizer

    return CLIPTokenizer.from_pretrained(CHECKPOINT.locate(folder), local_files_only=True)
