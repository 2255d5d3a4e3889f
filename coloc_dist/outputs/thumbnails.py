"""The report's small pictures. They carry no boxes, so classes and later reports share them."""

import io
from contextlib import suppress
from functools import partial

from PIL import Image

from coloc_dist.errors import Unreadable
from coloc_dist.evaluation.results import Result
from coloc_dist.outputs.threads import each
from coloc_dist.sources import read_pictures
from coloc_dist.store.files import Folder, digest

SIDE = 240
"""Pixels. Under half of the common 500, which lets a JPEG decode at half its size."""
QUALITY = 75


def thumbnail_name(image: Result) -> str:
    return f"{digest([image.fingerprint, image.frame])}.jpg"


def update_thumbnails(folder: Folder, files: list[list[Result]]) -> None:
    """Make those that are missing, and remove those that are no longer shown."""
    existing, wanted = set(folder.names()), set[str]()
    missing = []
    for images in sorted(files, key=lambda images: images[0].path):
        named = {thumbnail_name(image): image for image in images}
        if new := {n: image for n, image in named.items() if n not in existing and n not in wanted}:
            missing.append(new)
        wanted.update(named)
    each(partial(_write, folder), missing)
    for name in existing - wanted:
        folder.remove(name)


def _write(folder: Folder, images: dict[str, Result]) -> None:
    path = next(iter(images.values())).path
    frames = [image.frame for image in images.values() if image.frame is not None]
    names = {image.frame: name for name, image in images.items()}
    with suppress(Unreadable):  # a file that has moved keeps its boxes, on a blank card
        for picture in read_pictures(path, frames or None, SIDE):
            Image.fromarray(picture.pixels).save(data := io.BytesIO(), "JPEG", quality=QUALITY)
            folder.write(names[picture.frame], data.getvalue())
