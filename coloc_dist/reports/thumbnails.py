"""The report's small pictures. They carry no boxes, so classes and later reports share them."""

import io
import re

from PIL import Image

from coloc_dist.errors import Changed, Unreadable
from coloc_dist.io import read_pictures
from coloc_dist.io.folder import Folder
from coloc_dist.store.names import digest
from coloc_dist.store.results import ImageResult, by_path
from coloc_dist.store.run import Run
from coloc_dist.threads import each

SIDE = 240
"""Pixels. Under half of the common 500, which lets a JPEG decode at half its size."""
QUALITY = 75


def thumbnail_name(image: ImageResult) -> str:
    return f"{digest([image.fingerprint, image.frame])}.jpg"


def update_thumbnails(folder: Folder, shown: list[ImageResult], run: Run) -> dict[str, str]:
    """Make those that are missing, and remove those that are no longer shown.

    Returns the reason, by path, for each file that is gone or has changed. Its cards are blank.
    """
    existing, wanted = set(folder.names()), set[str]()
    missing, reasons = [], {}
    # By file, so that a video is decoded once.
    for _, images in by_path(sorted(shown, key=lambda image: (image.path, image.frame or 0))):
        named = {thumbnail_name(image): image for image in images}
        if new := [image for n, image in named.items() if n not in existing and n not in wanted]:
            missing.append(new)
        wanted.update(named)

    def write(images: list[ImageResult]) -> None:
        path, fingerprint = images[0].path, images[0].fingerprint
        frames = [image.frame for image in images if image.frame is not None]
        names = {image.frame: thumbnail_name(image) for image in images}
        try:
            place = run.locate(path, fingerprint)
            for picture in read_pictures(place, frames or None, SIDE, fingerprint):
                Image.fromarray(picture.pixels).save(data := io.BytesIO(), "JPEG", quality=QUALITY)
                folder.write(names[picture.frame], data.getvalue())
        except Unreadable as error:
            reasons[path] = str(error)
            if isinstance(error, Changed):  # a video may have changed while it was read
                for name in names.values():
                    folder.remove(name)

    each(write, missing)
    for name in existing - wanted:
        if re.fullmatch(r"[0-9a-f]{24}\.jpg", name):  # any other file is the user's
            folder.remove(name)
    return reasons
