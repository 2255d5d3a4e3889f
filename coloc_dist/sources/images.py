"""An image file's bytes as upright sRGB pixels."""

import importlib
import io
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from coloc_dist.errors import Unreadable
from coloc_dist.sources.items import Picture
from coloc_dist.sources.names import HEADER_BYTES, image_format, role_of_header

MAX_PIXELS = 150_000_000
MAX_JPEG_PIXELS = 250_000_000  # more, since a JPEG is decoded at reduced size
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
    opener = _opener(kind)
    try:
        try:
            return _picture(opener(io.BytesIO(data)), side)
        except OSError as error:
            if kind != "JPEG" or "truncated" not in str(error):
                raise
        return _unfinished_jpeg(data, side)
    except (Unreadable, MemoryError):
        raise
    except Exception as error:
        raise Unreadable(f"damaged {kind}: {' '.join(str(error).split())}") from None


def fit(width: int, height: int, side: int | None) -> tuple[int, int]:
    """The size of the same shape that is no longer than `side`.

    >>> fit(400, 300, 100), fit(9000, 10, 100), fit(40, 30, 100)
    ((100, 75), (100, 1), (40, 30))
    """
    scale = min(1, side / max(width, height)) if side else 1
    return max(1, round(width * scale)), max(1, round(height * scale))


@cache
def _opener(kind: str) -> Callable[[io.BytesIO], Any]:
    """One format's reader. `Image.open` would try others, and apply a pixel limit of its own."""
    if kind == "HEIF":
        import pillow_heif

        pillow_heif.options.DECODE_THREADS = 1
        return pillow_heif.HeifImageFile
    plugin: Any = importlib.import_module(f"PIL.{_PLUGINS[kind]}ImagePlugin")
    if kind == "AVIF":
        plugin.DEFAULT_MAX_THREADS = 1
    return getattr(plugin, f"{_PLUGINS[kind]}ImageFile")


def _picture(image: Image.Image, side: int | None) -> Picture:
    width, height = image.size
    limit = MAX_JPEG_PIXELS if image.format == "JPEG" else MAX_PIXELS
    if width * height > limit:
        raise Unreadable(f"{width} x {height} is over the limit of {limit // 10**6} megapixels")
    size = fit(width, height, side)
    drafted = image.draft(None, size) if image.format == "JPEG" else None
    image.load()
    orientation, profile = _orientation(image), image.info.get("icc_profile")
    image = _opaque(_eight_bit(image))
    if size != (width, height):
        extent = drafted[1] if drafted else None
        image = image.resize(size, Image.Resampling.BICUBIC, extent, reducing_gap=3)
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


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow's own conversion would clip to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.array(image, np.float32)
    values *= 255 if image.mode == "F" else 1 / 257
    return Image.fromarray(np.nan_to_num(values, copy=False).clip(0, 255).round().astype(np.uint8))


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
    image = _opener("JPEG")(io.BytesIO(data))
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
    return _picture(_opener("JPEG")(io.BytesIO(data)), side)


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
