import struct
import tracemalloc
import zlib
from itertools import product

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps

from coloc_dist.errors import Unreadable
from coloc_dist.io import images
from coloc_dist.io.images import decode_image

pillow_heif.register_heif_opener()


def distance(pixels, image):
    assert pixels.shape == np.shape(image)
    return np.abs(pixels.astype(int) - np.asarray(image)).mean()


def exif(orientation, field_type=3):
    value = struct.pack("<I", orientation)
    return b"Exif\0\0II*\0" + struct.pack("<IHHHI", 8, 1, 0x112, field_type, 1) + value + bytes(4)


@pytest.fixture(scope="module")
def photo(make):
    return make.scene(width=384, height=256)


@pytest.mark.parametrize("side", [None, 90])
@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {}),
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "CMYK", {}),
        ("JPEG", "L", {}),
        ("PNG", "RGBA", {}),
        ("PNG", "P", {}),
        ("PNG", "LA", {}),
        ("WEBP", "RGB", {}),
        ("AVIF", "RGB", {"speed": 10}),
        ("HEIF", "RGB", {"enc_params": {"preset": "ultrafast"}}),
        ("TIFF", "RGB", {"compression": "tiff_lzw"}),
        ("TIFF", "CMYK", {}),
        ("BMP", "RGB", {}),
        ("GIF", "P", {}),
        ("PPM", "RGB", {}),
        ("JPEG2000", "RGB", {}),
    ],
)
def test_every_format_gives_the_same_pixels(make, photo, kind, mode, options, side):
    image = photo.quantize() if mode == "P" else photo.convert(mode)
    picture = decode_image(make.encode(image, kind, **options), side)
    expected = image.convert("RGB").resize((90, 60) if side else photo.size)
    assert (picture.width, picture.height, picture.pixels.dtype) == (384, 256, np.uint8)
    assert distance(picture.pixels, expected) < 3


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_every_orientation_comes_out_upright(make, kind, orientation):
    stored, tags = make.scene(), Image.Exif()
    tags[0x112] = orientation
    data = make.encode(stored, kind, exif=tags.tobytes(), quality=90) if kind != "TIFF" else None
    data = data or make.encode(stored, kind, exif=tags)
    stored.getexif()[0x112] = orientation
    shown = ImageOps.exif_transpose(stored)
    picture = decode_image(data, 48)
    assert (picture.width, picture.height) == shown.size
    assert distance(picture.pixels, shown.resize((shown.width // 2, shown.height // 2))) < 5


@pytest.mark.parametrize("tags", [exif(0), exif(9), exif(65537, 4), b"Exif\0\0nonsense"])
def test_an_invalid_orientation_is_ignored(make, photo, tags):
    assert distance(decode_image(make.encode(photo, "JPEG", exif=tags), None).pixels, photo) < 3


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".pnm"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_sixteen_bits_are_scaled(photo, suffix, mode):
    deep = np.asarray(photo.convert(mode)).astype(np.uint16) * 257
    data = cv2.imencode(suffix, deep[..., ::-1] if mode == "RGB" else deep)[1].tobytes()
    assert distance(decode_image(data, None).pixels, photo.convert(mode).convert("RGB")) < 0.6


@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP", "TIFF"])
def test_what_is_transparent_is_white(make, kind):
    image = Image.new("RGBA", (40, 20), (0, 0, 0, 0))
    image.paste((200, 0, 0, 255), (20, 0, 40, 20))
    pixels = decode_image(make.encode(image, kind), 20).pixels
    assert (pixels[:, :8] == 255).all()
    assert np.abs(pixels[:, 13:].astype(int) - (200, 0, 0)).max() < 6


def test_a_colour_profile_is_applied(make, photo):
    # sRGB with the tags of its red and blue primaries exchanged, under another name.
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    swapped = Image.merge("RGB", photo.split()[::-1])
    assert distance(decode_image(make.encode(swapped, icc_profile=profile), None).pixels, photo) < 1
    assert distance(decode_image(make.encode(photo, icc_profile=b"junk"), None).pixels, photo) == 0


def test_reducing_averages_fine_detail_and_never_enlarges(make):
    stripes = Image.fromarray(np.tile(np.uint8([0, 255]), (300, 150)))
    assert np.abs(decode_image(make.encode(stripes), 43).pixels - 127.5).max() < 20
    assert decode_image(make.png(), 100).pixels.shape == (8, 12, 3)
    panorama = make.encode(make.scene(0, 9000, 20), "JPEG")
    assert decode_image(panorama, 100).pixels.shape == (1, 100, 3)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_last_bytes_but_not_most_of_itself(make, photo, mode, progressive):
    data = make.encode(photo.convert(mode), "JPEG", progressive=progressive)
    shown = photo.convert(mode).convert("RGB")
    for lost in (1, 2, 40):
        assert distance(decode_image(data[:-lost], None).pixels, shown) < 4
    with pytest.raises(Unreadable, match="cut short"):
        decode_image(data[: len(data) * 45 // 100], None)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty file"),
        (b"\n<!DOCTYPE html><title>404</title>", "web page"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "not an image"),
        (b"\0\0\0\x18ftypmp42", "a video"),
        (b"\xff\xd8\xff\xe0", "damaged JPEG"),
    ],
)
def test_the_reason_says_what_the_file_is(data, reason):
    with pytest.raises(Unreadable, match=reason):
        decode_image(data, 100)


def test_too_many_pixels_are_refused_from_the_header(make):
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + make.png()[24:29]
    data = make.png()[:12] + header + struct.pack(">I", zlib.crc32(header)) + make.png()[33:]
    with pytest.raises(Unreadable, match="20000 x 20000 is over the limit of 150 megapixels"):
        decode_image(data, 100)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF", "HEIF", "TIFF"])
def test_random_damage_gives_a_picture_or_a_reason(make, kind):
    rng, clean = np.random.default_rng(0), make.encode(make.scene(), kind)
    reasons = []
    for _ in range(20):
        data = np.frombuffer(clean, np.uint8)[: rng.integers(20, 2 * len(clean))].copy()
        data[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
        try:
            assert decode_image(data.tobytes(), 32).pixels.shape[2] == 3
        except Unreadable as error:
            reasons.append(str(error))
    assert reasons
    assert not any("\n" in reason or " at 0x" in reason for reason in reasons)


DEEP = {
    "10 bits": lambda full: full.astype(np.uint16) * 4,
    "12 bits": lambda full: full.astype(np.uint16) * 16,
    "thermal": lambda full: full.astype(np.uint16) + 29_000,
    "signed": lambda full: full.astype(np.int16) * 8 - 1000,
    "32 bits": lambda full: full.astype(np.int32) << 20,
    "float to 1": lambda full: full.astype(np.float32) / 255,
    "float to 255": lambda full: full.astype(np.float32),
    "kelvin": lambda full: full.astype(np.float32) / 20 + 290,
}


@pytest.mark.parametrize(
    ("depth", "mode", "suffix"),
    [(depth, "L", ".tiff") for depth in DEEP]
    + list(product(["12 bits", "thermal"], ["L", "RGB"], [".png", ".pnm", ".tif"]))
    + [("12 bits", "RGBA", ".png")],
)
def test_deep_images_are_scaled_by_the_range_in_use(photo, depth, mode, suffix):
    shown = ImageOps.autocontrast(photo.convert(mode[:3]), cutoff=1)
    deep = DEEP[depth](np.asarray(shown))
    deep = deep if mode == "L" else deep[..., ::-1]
    deep = np.dstack([deep, np.full_like(deep[..., 0], 65535)]) if mode == "RGBA" else deep
    data = cv2.imencode(suffix, deep)[1].tobytes()
    assert distance(decode_image(data, None).pixels, shown.convert("RGB")) < 1


@pytest.mark.parametrize("missing", [0, -9999, 65535, np.nan, np.inf, -3.4e38])
def test_hot_pixels_and_missing_data_set_no_range(make, photo, missing):
    shown = np.asarray(ImageOps.autocontrast(photo.convert("L"), cutoff=2))
    deep = shown.astype(np.float32) + 7000
    deep[:10], deep[100, :3] = missing, 9000
    pixels = decode_image(make.encode(Image.fromarray(deep), "TIFF"), None).pixels
    assert distance(pixels[10:, :, 0], shown[10:]) < 1


@pytest.mark.parametrize("level", [0, -5, 3000, 1e20])
def test_a_flat_deep_image_keeps_a_small_object(make, level):
    deep = np.full((100, 100), level, np.float32)
    assert np.ptp(decode_image(make.encode(Image.fromarray(deep), "TIFF"), None).pixels) == 0
    deep[:2, :2] = abs(level) * 1.1 + 9
    assert np.ptp(decode_image(make.encode(Image.fromarray(deep), "TIFF"), None).pixels) == 255


@pytest.mark.parametrize(
    ("kind", "mode"), [("WEBP", "RGB"), ("WEBP", "RGBA"), ("PNG", "P"), ("TIFF", "CMYK")]
)
def test_a_large_image_is_reduced_in_strips_to_the_same_picture(
    make, photo, monkeypatch, kind, mode
):
    image = photo.convert(mode)
    if mode == "RGBA":
        image.paste((0, 0, 0, 0), (0, 0, 99, 99))
    data = make.encode(image, kind, exif=exif(6))
    expected = decode_image(data, 50)
    monkeypatch.setattr(images, "LARGE_PIXELS", 0)
    monkeypatch.setattr(images, "STRIP_PIXELS", 5000)
    assert distance(decode_image(data, 50).pixels, expected.pixels) < 2


def test_a_deep_image_is_never_whole_as_floats(monkeypatch):
    monkeypatch.setattr(images, "STRIP_PIXELS", 1 << 16)
    data = cv2.imencode(".png", np.full((3000, 3000), 0x8080, np.uint16))[1].tobytes()
    tracemalloc.start()
    pixels, peak = decode_image(data, 50).pixels, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (pixels == 128).all()
    assert peak < 3000 * 3000 * 4


def test_what_would_take_too_much_memory_is_halved_or_refused(make, photo, monkeypatch):
    monkeypatch.setattr(images, "MAX_DECODING_BYTES", 8 * 384 * 256)
    for kind, options in [("JPEG", {"progressive": True}), ("JPEG2000", {"quality_layers": [20]})]:
        picture = decode_image(make.encode(photo, kind, **options), 90)
        assert (picture.width, picture.height) == photo.size
        assert distance(picture.pixels, photo.resize((90, 60))) < 3
    with pytest.raises(Unreadable, match=r"JPEG of 384 x 256 takes over .* GB to decode"):
        decode_image(make.encode(photo.convert("CMYK"), "JPEG", progressive=True), 90)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_pillows_own_limit_does_not_apply_to_a_tiff(make, photo, monkeypatch, compression, mode):
    data = make.encode(photo.convert(mode), "TIFF", compression=compression, exif=exif(6))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", photo.width * photo.height - 1)
    monkeypatch.setattr(images, "STRIP_PIXELS", 5000)
    upright = photo.convert(mode).convert("RGB").transpose(Image.Transpose.ROTATE_270)
    assert distance(decode_image(data, None).pixels, upright) == 0
