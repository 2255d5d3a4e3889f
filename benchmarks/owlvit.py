"""The peer: OWL-ViT B/32, an open-vocabulary detector, given each class's name, on one core."""

import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import OwlViTForObjectDetection, OwlViTProcessor

from benchmarks.detections import Detections, Key
from coloc_dist.nms import nms

MODEL = "google/owlvit-base-patch32"
LOGOS = "Adidas", "DHL", "Ferrari", "Heineken", "Pepsi", "Starbucks"
NAMES = {
    "RBC": "red blood cell",
    "WBC": "white blood cell",
    "Platelets": "platelet",
    "diningtable": "dining table",
    "pottedplant": "potted plant",
    "tvmonitor": "tv monitor",
} | {name: f"{name} logo" for name in LOGOS}
NAMES |= {name: f"{name} playing card" for name in ("ace", "king", "nine")}
SURE = 0.1  # the threshold of the model card's example


@cache
def load() -> tuple[OwlViTProcessor, OwlViTForObjectDetection]:
    torch.set_num_threads(1)
    return OwlViTProcessor.from_pretrained(MODEL), OwlViTForObjectDetection.from_pretrained(MODEL)


def detect(images: Mapping[Key, Path]) -> tuple[Detections, float]:
    """Also the core-seconds, without those of loading the model. A file is read once."""
    (processor, model), found = load(), {}
    start = time.process_time()
    for path in dict.fromkeys(images.values()):
        keys = [key for key, it in images.items() if it == path]
        texts = [f"a photo of a {NAMES.get(label, label.replace('_', ' '))}" for label, _ in keys]
        image = Image.open(path).convert("RGB")
        with torch.inference_mode():
            out = model(**processor(text=[texts], images=image, return_tensors="pt"))
        centres, sides = np.split(out.pred_boxes[0].double().numpy(), 2, axis=1)
        boxes = np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, 1) * (image.size * 2)
        for key, scores in zip(keys, out.logits[0].sigmoid().numpy().T, strict=True):
            found[key] = np.column_stack([boxes, scores])[nms(boxes, scores, 0.5)]
    return found, time.process_time() - start
