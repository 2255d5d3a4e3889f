"""An image file's bytes as upright sRGB pixels."""

import importlib
import io
import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from coloc_dist.boxes import size_within
from coloc_dist.errors import Unreadable
from coloc_dist.io.depth import Box, load_eight_bit
from coloc_dist.io.footprint import decoding_bytes
from coloc_dist.io.items import Picture
from coloc_dist.io.names import HEADER_BYTES, image_format, role_of_header

Size = tuple[int, int]

MAX_IMAGE_BYTES = 1 << 30
MAX_PIXELS = 150_000_000
MAX_JPEG_PIXELS = 250_000_000  # more, since a JPEG is decoded at reduced size
# The memory in which an image must decode. With its own needs, a worker then stays under 2 GB.
MAX_DECODING_BYTES = 1_400_000_000
# Above this size an image is read with less memory, and reduced by plainer averaging.
LARGE_PIXELS = 32_000_000
STRIP_PIXELS = 1 << 21
# The share of its rows that a JPEG may lack: photos saved, against boxes on half a picture.
MAX_MISSING_ROWS = 0.1

_PLUGINS = {
    "JPEG": "Jpeg", "PNG": "Png", "WEBP": "WebP", "GIF": "Gif", "TIFF": "Tiff", "BMP": "Bmp",
    "PPM": "Ppm", "JPEG2000": "Jpeg2K", "AVIF": "Avif",
}  # fmt: skip
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_END_OF_JPEG = b"\xff\xd9"


def decode_image(data: bytes, side: int | None) -> Picture:
    """Decode the first picture of a file, whatever its name, to at most `side` pixels a side."""
    kind = image_format(data[:HEADER_BYTES])
    if kind is None:
        raise Unreadable(_what_else(data))
    try:
        try:
            return _picture(data, kind, side)
        except OSError as error:
            if kind != "JPEG" or "truncated" not in str(error):
                raise
        return _unfinished_jpeg(data, side)
    except (Unreadable, MemoryError, ImportError):  # the last two are not the file's fault
        raise
    except Exception as error:
        raise Unreadable(f"damaged {kind}: {' '.join(str(error).split())}") from None


def _open(data: bytes, kind: str) -> Any:
    """Use one format's reader. `Image.open` would try others, and apply its own pixel limit."""
    if kind == "HEIF":
        import pillow_heif

        pillow_heif.options.DECODE_THREADS = 1
        return pillow_heif.HeifImageFile(io.BytesIO(data))
    plugin: Any = importlib.import_module(f"PIL.{_PLUGINS[kind]}ImagePlugin")
    if kind == "AVIF":
        plugin.DEFAULT_MAX_THREADS = 1
    return getattr(plugin, f"{_PLUGINS[kind]}ImageFile")(io.BytesIO(data))


def _allocated(image: Any) -> Image.Image:
    """Pillow warns past a pixel limit of its own when it allocates a TIFF, so that is done here."""
    if image.format == "TIFF":
        stored = image.tag_v2[ExifTags.Base.ImageWidth], image.tag_v2[ExifTags.Base.ImageLength]
        image.im = Image.new(image.mode, stored, None).im
    return image


def _picture(data: bytes, kind: str, side: int | None) -> Picture:
    image = _open(data, kind)
    width, height = image.size
    limit = MAX_JPEG_PIXELS if kind == "JPEG" else MAX_PIXELS
    if width * height > limit:
        raise Unreadable(f"{width} x {height} is over the limit of {limit // 10**6} megapixels")
    size = size_within(width, height, side)
    # Only an export asks for the full size, and it must be able to write all that was boxed.
    room = MAX_DECODING_BYTES - len(data) if side else math.inf
    needed = decoding_bytes(image, data) - len(data)
    if kind == "JPEG2000" and needed > room:
        image.reduce, needed = 1, needed / 4 + len(data)  # half the width and height
    if needed > room:
        raise Unreadable(
            f"this {kind} of {width} x {height} takes over {MAX_DECODING_BYTES / 1e9} GB to decode"
        )
    drafted = image.draft(None, size) if kind == "JPEG" else None
    if kind == "WEBP" and width * height > LARGE_PIXELS and not image.is_animated:
        crop = _load_webp(data)
    else:
        fits_twice = kind in ("PNG", "TIFF", "PPM") and 2 * needed <= room
        reopen = (lambda: _allocated(_open(data, kind))) if fits_twice else None
        crop = load_eight_bit(_allocated(image), reopen)
    orientation, profile = _orientation(image), image.info.get("icc_profile")
    image, extent = _reduce(crop, image.size, size, drafted[1][2:] if drafted else image.size)
    del crop  # and with it the picture at full size
    image = image.resize(size, Image.Resampling.BICUBIC, (0, 0, *extent))
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
        if orientation >= 5:
            width, height = height, width
    return Picture(np.array(image), width, height)


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation still to apply. The TIFF and HEIF readers have applied theirs."""
    if "exif" not in image.info:
        return 1
    try:
        exif = Image.Exif()
        exif.load(image.info["exif"])
        return int(exif.get(ExifTags.Base.Orientation, 1))
    except Exception:  # viewers show the pixels of a file whose metadata is broken
        return 1


def _load_webp(data: bytes) -> Callable[[Box], Image.Image]:
    """Pillow's reader holds four copies of the picture, and OpenCV's two."""
    import cv2

    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise OSError("it does not decode")
    order = [2, 1, 0, 3][: pixels.shape[2]]
    return lambda box: Image.fromarray(pixels[box[1] : box[3], box[0] : box[2], order])


def _reduce(
    crop: Callable[[Box], Image.Image], full: Size, wanted: Size, extent: tuple[float, float]
) -> tuple[Image.Image, tuple[float, float]]:
    """Make a picture opaque and average blocks of its pixels, a strip at a time to save memory.

    The result is still larger than `wanted`. `extent`, the part that is picture, shrinks with it.
    """
    (width, height), margin = full, 1 if full[0] * full[1] > LARGE_PIXELS else 3
    across, down = (max(1, int(extent[i] / wanted[i] / margin)) for i in (0, 1))
    rows = down * max(1, STRIP_PIXELS // (width * down))
    mode = _opaque(crop((0, 0, 1, 1))).mode
    reduced = Image.new(mode, (math.ceil(width / across), math.ceil(height / down)))
    for top in range(0, height, rows):
        strip = _opaque(crop((0, top, width, min(top + rows, height))))
        reduced.paste(strip.reduce((across, down)), (0, top // down))
    return reduced, (extent[0] / across, extent[1] / down)


def _opaque(image: Image.Image) -> Image.Image:
    """Lay what is transparent over white, in a mode that can be resampled."""
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
        white = Image.new("RGB", image.size, "white")
        white.paste(image, mask=image)
        return white
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


@lru_cache(16)
def _to_srgb(profile: bytes, mode: str) -> Any:
    """The transform from an embedded colour profile; None if it is sRGB already, or unusable."""
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "L" or "sRGB" in ImageCms.getProfileDescription(source):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None


def _unfinished_jpeg(data: bytes, side: int | None) -> Picture:
    """Close a JPEG that breaks off, and decode it if little is missing."""
    data += _END_OF_JPEG
    image = _open(data, "JPEG")
    if image.info.get("progressive"):
        enough = _reaches_last_scan(data)
    else:
        image.draft(None, (1, 1))
        rows = np.asarray(image).reshape(image.height, -1)
        # The decoder fills what is missing with mid-grey, which inverted CMYK makes 127.
        filled = (np.abs(rows - 127.5) < 1).all(axis=1)
        enough = np.cumprod(filled[::-1]).mean() <= MAX_MISSING_ROWS
    if not enough:
        raise Unreadable("the JPEG is cut short")
    return _picture(data, "JPEG", side)


def _reaches_last_scan(data: bytes) -> bool:
    """Whether a progressive JPEG has begun on the last bit of its finest detail in brightness."""
    # A scan of one component: its id, its tables, first and last coefficient, bit positions.
    scans = re.findall(rb"\xff\xda\0\x08\x01(.)..(.)(.)", data, re.DOTALL)
    return any(
        component == scans[0][0] and last[0] == 63 and bits[0] & 0xF == 0
        for component, last, bits in scans
    )


def _what_else(data: bytes) -> str:
    if not data:
        return "empty file"
    if role_of_header(data[:HEADER_BYTES]) == "video":
        return "a video, but not named as one"
    if data[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return "a web page, not an image"
    return "not an image in a supported format"
