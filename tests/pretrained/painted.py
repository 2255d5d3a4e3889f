"""Red rectangles on black, and a stand-in for SAM that finds them."""

import cv2
import numpy as np

from coloc_dist.masks import decode


def paint(size, *boxes):
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    for x0, y0, x1, y1 in boxes:
        pixels[y0:y1, x0:x1, 0] = 255
    return pixels


def bounds(counts, height):
    pixels, x, y = decode(counts, height)
    return [x, y, x + pixels.shape[1], y + pixels.shape[0]]


class Red:
    """Its masks are everything, what is red, and nothing. It lists the boxes of each encoding."""

    def __init__(self):
        self.encodings = []

    def __call__(self, pixels, boxes):
        self.encodings.append(len(boxes))
        red = cv2.resize(pixels[..., 0], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        logits = (red.astype(np.float32) - 127.5) / 4
        return [(np.stack([logits * 0 + 9, logits, logits * 0 - 9]), np.full(3, 0.9))] * len(boxes)
