"""Images of more than 8 bits a sample, scaled to 8 bits by the range that they use."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Box = tuple[int, int, int, int]

# The usual values of white: floats up to 1, and 8, 10, 12, 14 or 16 bits.
WHITES = (1, 255, 1023, 4095, 16383, 65535)
# The percentage of samples at each end that may be clipped, so that hot pixels set no range.
CLIPPED = 0.1
# A lowest or highest value this many times the range away from the rest stands for "no data".
NO_DATA_GAP = 10
SAMPLE_SIDE = 1024

_OTHER_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}


def load_eight_bit(
    image: Image.Image, reopen: Callable[[], Image.Image] | None
) -> Callable[[Box], Image.Image]:
    """Load an image, and return the function that crops it and scales the crop.

    Of 16-bit colour, Pillow reads only the high bytes. Where these use little of their range, the
    low bytes are read in a second pass. `reopen` is None if there is no memory for that.
    """
    deep_colour = _choose_byte(image, low=False)
    image.load()
    if not deep_colour and not image.mode.startswith(("I", "F")):
        return image.crop
    low_bytes = image

    def values(view: Callable[[Image.Image], Image.Image]) -> NDArray:
        found = np.array(view(image), np.float32)
        return found[..., :3] * 256 + np.asarray(view(low_bytes))[..., :3] if deep_colour else found

    def sample(whole: Image.Image) -> Image.Image:
        size = min(whole.width, SAMPLE_SIDE), min(whole.height, SAMPLE_SIDE)
        return whole.resize(size, Image.Resampling.NEAREST)

    if deep_colour:
        if range_in_use(values(sample)) == (0, WHITES[-1]):
            return image.crop
        if reopen:
            low_bytes = reopen()
            _choose_byte(low_bytes, low=True)
    black, white = range_in_use(values(sample))

    def crop(box: Box) -> Image.Image:
        found = np.nan_to_num(values(lambda whole: whole.crop(box)), nan=black).clip(black, white)
        part = Image.fromarray(((found - black) * (255 / (white - black))).round().astype(np.uint8))
        if image.mode == "RGBA":
            part.putalpha(image.crop(box).getchannel("A"))
        return part

    return crop


def range_in_use(values: NDArray) -> tuple[float, float]:
    """The values to show as black and white: a usual range if they span half of it, or their own.

    >>> range_in_use(np.array([100, 4000])), range_in_use(np.array([7000, 7400]))
    ((0, 4095), (7000.0, 7400.0))
    """
    values = values[np.abs(values) < 1e30]  # NaN, infinity and the largest floats mean "no data"
    if not values.size:
        return 0, 1
    least, most = values.min(), values.max()
    inner = values[(least < values) & (values < most)]
    if inner.size > values.size / 10 and (gap := NO_DATA_GAP * float(np.ptp(inner))):
        values = values[(values > inner.min() - gap) & (values < inner.max() + gap)]
    low, high = np.percentile(values, [CLIPPED, 100 - CLIPPED], method="nearest").tolist()
    if low == high:  # a small object on a flat background
        low, high = least, most
    white = next((white for white in WHITES if high <= white), 0)
    if white and low >= 0 and (high - low >= white / 2 or low == high):
        return 0, white
    return float(low), float(high if low < high else low + abs(low))


def _choose_byte(image: Any, low: bool) -> bool:
    """Whether it is 16-bit colour. If so, have it load the high or the low byte of each sample."""
    tiles = []
    for tile in image.tile if image.mode in ("RGB", "RGBA") else ():
        if tile.codec_name == "ppm" and tile.args[-1] == WHITES[-1]:
            tile = tile._replace(codec_name="raw", args="RGB;16B")
        layout, *others = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        bands, _, order = str(layout).partition(";")
        if order not in _OTHER_ORDER or not bands.startswith("RGB"):
            return False
        layout = f"{bands};{_OTHER_ORDER[order] if low else order}"
        tiles.append(tile._replace(args=(layout, *others) if others else layout))
    if tiles:
        image.tile = tiles
    return bool(tiles)
