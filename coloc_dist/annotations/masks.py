"""Masks: an image of the objects, named after the photo. CVAT adds `labelmap.txt`."""

import io
import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from coloc_dist.annotations.annotation import ANY_LABEL, Annotation, malformed
from coloc_dist.io.images import MAX_PIXELS

FLAT_SHARE = 0.8
"""A mask has at least this share of pixels equal to their neighbour; a photo has fewer."""
_AFFIX = re.compile(r"[_.-](mask|gt|seg)(?=\.\w+$)", re.IGNORECASE)

Regions = list[tuple[int, list[float]]]
"""A colour, as 0xRRGGBB, and the box around it."""


def read(files: Iterable[tuple[str, bytes]]) -> Iterator[Annotation]:
    labels: dict[int, str] = {}
    masks = []
    for path, data in files:
        try:
            if path.endswith("/labelmap.txt"):
                labels = _colour_labels(data.decode("utf-8-sig"))
            elif not path.lower().endswith(".txt") and "/SegmentationObject/" not in path:
                with Image.open(io.BytesIO(data)) as image:
                    if (regions := _regions(image)) is not None:
                        masks.append((path, regions, image.size))
        except Image.UnidentifiedImageError:
            raise malformed(path, ValueError("it is not an image")) from None
        except (Image.DecompressionBombError, OSError, ValueError) as error:
            raise malformed(path, error) from None
    for path, regions, size in masks:
        other = "background" if labels else ANY_LABEL
        named = [(labels.get(colour, other), box) for colour, box in regions]
        boxes = [(label, box) for label, box in named if label != "background"]
        yield Annotation(path, boxes, size, alias=_AFFIX.sub("", path), unread=bool(regions))


def _colour_labels(text: str) -> dict[int, str]:
    entries = re.findall(r"^([^#].*?):(\d+),(\d+),(\d+):", text, re.MULTILINE)
    return {int.from_bytes(bytes(map(int, colour))): label for label, *colour in entries}


def _regions(image: Image.Image) -> Regions | None:
    """A box for each colour but black. None for a photo."""
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
    colours = _colours(image)
    values = np.unique(colours)
    if len(values) > 256 or (colours[:, 1:] == colours[:, :-1]).mean() < FLAT_SHARE:
        return None
    if values[-1] == 0xFFFFFF and not (values % 0x010101).any():  # white, with soft grey edges
        colours, values = (colours > 0x7F7F7F) * 0xFFFFFF, values[-1:]
    values = np.union1d(values, [0])
    extents = ndimage.find_objects(np.searchsorted(values, colours))
    return [
        (int(colour), [columns.start, rows.start, columns.stop, rows.stop])
        for colour, (rows, columns) in zip(values[1:], extents, strict=True)
    ]


def _colours(image: Image.Image) -> NDArray:
    if image.mode.startswith("I"):  # 16 bits, which conversion would clip
        return np.asarray(image, np.int32)
    red, green, blue, alpha = np.moveaxis(np.asarray(image.convert("RGBA")), -1, 0)
    if alpha.min() < 128 and not (red | green | blue).any():
        return (alpha >= 128) * 0xFFFFFF
    colours = (red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue) * (alpha >= 128)
    if image.mode == "P" and colours.max() < 0xFFFFFF:
        colours[np.asarray(image) == 255] = 0  # VOC's outline of unsure pixels
    return colours
