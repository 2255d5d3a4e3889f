"""The image files of an export: named apart, upright, and in a form that every tool reads."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby

from PIL import ExifTags, Image

from coloc_dist.annotations.names import FOLDER_SEPARATOR, common_start, fold
from coloc_dist.errors import Changed, ColocError, Unreadable
from coloc_dist.io import read_bytes, read_pictures
from coloc_dist.store.results import ImageResult
from coloc_dist.store.run import Run
from coloc_dist.threads import each

JPEG_QUALITY = 95
LONGEST_NAME = 230
"""Bytes. File systems take 255, and a number and an extension may follow."""
_ENDINGS = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_UNSAFE = re.compile(r'[\x00-\x1f\\<>:"|?*]' if os.name == "nt" else r"[\x00-\x1f\\]")


def image_names(images: Sequence[ImageResult], *, own_extension: bool) -> list[str]:
    """File names with distinct stems. Namesakes take on their folders: `dog---001.jpg`."""
    names = [_own_name(image, own_extension) for image in images]
    namesakes = defaultdict(list)
    for index, name in enumerate(names):
        namesakes[_stem(name)].append(index)
    for indices in (indices for indices in namesakes.values() if len(indices) > 1):
        folders = [images[index].path.split("/")[:-1] for index in indices]
        shared = common_start(*folders)
        for index, folder in zip(indices, folders, strict=True):
            names[index] = FOLDER_SEPARATOR.join([*folder[shared:], names[index]])
    taken: set[str] = set()
    for index, name in enumerate(names):
        name = _UNSAFE.sub("_", name).encode()[-LONGEST_NAME:].decode(errors="ignore").lstrip(".")
        while _stem(name) in taken:  # a.jpg beside a.png
            name = f"{index}{FOLDER_SEPARATOR}{name}"
        taken.add(_stem(name))
        names[index] = name
    return names


def _own_name(image: ImageResult, own_extension: bool) -> str:
    name = image.path.rpartition("/")[2]
    if image.frame is not None:
        return f"{name}{FOLDER_SEPARATOR}frame{image.frame:06d}.jpg"
    stem, extension = os.path.splitext(name)
    return name if own_extension else stem + (".png" if extension.lower() == ".png" else ".jpg")


def _stem(name: str) -> str:
    return fold(os.path.splitext(name)[0])


def write_images(run: Run, images: Sequence[ImageResult], targets: Sequence[str]) -> None:
    """`images` are sorted by path and frame, so that a video is decoded once."""
    files = groupby(zip(images, targets, strict=True), lambda pair: pair[0].path)
    each(partial(_write_file, run), [list(pairs) for _, pairs in files])


def _write_file(run: Run, pairs: list[tuple[ImageResult, str]]) -> None:
    first, target = pairs[0]
    frames = [image.frame for image, _ in pairs if image.frame is not None]
    place = run.locate(first.path, first.fingerprint)
    size = first.width, first.height
    format = "PNG" if target.lower().endswith(".png") else "JPEG"
    try:
        if not frames:
            data = read_bytes(place, fingerprint=first.fingerprint)
            if _is_plain(data, format, size):
                with open(target, "wb") as file:
                    file.write(data)
                return
        pictures = read_pictures(place, frames or None, None, first.fingerprint)
        # Reading to the end checks that a video has not changed meanwhile.
        for picture, (image, target) in zip(pictures, pairs, strict=True):
            if picture.frame != image.frame:
                raise Unreadable(f"frame {image.frame} is damaged or missing")
            if (picture.width, picture.height) != (image.width, image.height):
                raise Unreadable("its size is not the one that was boxed")
            Image.fromarray(picture.pixels).save(target, format, quality=JPEG_QUALITY)
    except Unreadable as error:
        raise _failure(first, error) from None


def refuse_changed(run: Run, images: Sequence[ImageResult]) -> None:
    """For an export that only names its files. One that is gone misleads nobody."""

    def check(image: ImageResult) -> None:
        place = run.locate(image.path, image.fingerprint)
        try:
            if image.frame is None:
                read_bytes(place, fingerprint=image.fingerprint)
            else:
                list(read_pictures(place, [image.frame], 32, image.fingerprint))
        except Changed as error:
            raise _failure(image, error) from None
        except Unreadable:
            pass

    each(check, list({image.path: image for image in images}.values()))


def _failure(image: ImageResult, error: Unreadable) -> ColocError:
    remedy = "Put it back, or repeat `coloc run`."
    if image.frame is not None and not isinstance(error, Changed):
        remedy += " With a damaged video, leave out --interpolate."
    return ColocError(f"Cannot export {image.path}: {error}. {remedy}")


def _is_plain(data: bytes, format: str, size: tuple[int, int]) -> bool:
    """Whether tools agree on the pixels of a file. They do not on rotation, CMYK or alpha."""
    try:
        with Image.open(io.BytesIO(data), formats=[format]) as image:
            return (
                image.size == size
                and image.mode in ("RGB", "L")
                and data.endswith(_ENDINGS[format])
                and "transparency" not in image.info
                and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            )
    except (Image.DecompressionBombError, OSError, SyntaxError, ValueError):
        return False
