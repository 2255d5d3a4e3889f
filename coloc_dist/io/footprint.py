"""How much memory decoding an image takes, told from its header. The factors are measured."""

from typing import Any

from PIL import ExifTags

Tag = ExifTags.Base


def decoding_bytes(image: Any, data: bytes) -> float:
    """The peak for a file that Pillow has opened, the file's own bytes included."""
    width, height = image.size
    pixel = 1 if image.mode in ("1", "L", "P") else 2 if image.mode.startswith("I;16") else 4
    bands, copies = len(image.getbands()), 2
    match image.format:
        case "JPEG":
            cost = _jpeg(image, data) + pixel / 16  # it is decoded at reduced size
        case "JPEG2000":
            cost = pixel + 6 * bands
        case "WEBP":
            cost = 16 if image.is_animated else bands + 4
        case "HEIF":
            full = image.info.get("chroma") != 420
            cost = 4.5 + 2 * _planes(bands, full, image.info.get("bit_depth", 8) > 8)
        case "AVIF":
            flags = data[data.find(b"av1C") + 6]  # of the codec's configuration
            cost = 3 + 1.5 * bands + _planes(bands, not flags & 0x04, bool(flags & 0x40))
        case "TIFF":
            turned = image.tag_v2.get(Tag.Orientation, 1) != 1
            cost, copies = pixel * (1 + turned) + _tiff_strip(image) / (width * height), 1
        case _:  # some forms of PNM and BMP are decoded in Python, through two more copies
            in_python = image.tile[0].codec_name.startswith(("ppm", "bmp"))
            cost, copies = pixel * (3 if in_python else 1), 1
    # Pillow keeps a pointer to each row, and a few rows are worked on at once.
    return cost * width * height + copies * len(data) + 32 * height + 256 * width


def _planes(bands: int, full_chroma: bool, deep: bool) -> float:
    """Bytes for a pixel in a video codec."""
    return (bands if full_chroma or bands < 3 else bands - 1.5) * (1 + deep)


def _jpeg(image: Any, data: bytes) -> float:
    """A JPEG of several scans keeps every coefficient, in two bytes, until the last scan."""
    first_scan_has_one_band = data.endswith(b"\xff\xda\0\x08\x01", 0, image.fp.tell() - 5)
    if not image.info.get("progressive") and not (first_scan_has_one_band and image.layers > 1):
        return 0
    samples = [across * down for _, across, down, _ in image.layer]
    return 2 * sum(samples) / max(samples)


def _tiff_strip(image: Any) -> float:
    """libtiff unpacks a whole strip or tile at a time, and that may be the whole picture."""
    if not image.use_load_libtiff:
        return 0
    tags = image.tag_v2
    width, height = tags[Tag.ImageWidth], tags[Tag.ImageLength]
    rows = tags.get(Tag.TileLength) or min(height, tags.get(Tag.RowsPerStrip, height))
    bits = max(tags.get(Tag.BitsPerSample, (1,))) * tags.get(Tag.SamplesPerPixel, 1)
    through_rgba = tags.get(Tag.PhotometricInterpretation) == 6
    return rows * tags.get(Tag.TileWidth, width) * (bits / 8 + 4 * through_rgba)
