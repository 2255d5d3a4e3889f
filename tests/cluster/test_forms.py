"""One photo, saved in many ways."""

import numpy as np
import pillow_heif
from PIL import Image

from coloc_dist.boxes import iou
from tests.scenes import corners, draw

ORIENTATION = 0x0112


def test_the_same_photo_gets_the_same_box_in_any_form(run, backbone, tmp_path):
    [first, *_] = draw(tmp_path, "ladybird", 6, size=(320, 240))
    forms, photo = tmp_path / "ladybird" / "förms 🐞", Image.open(first)
    forms.mkdir()
    for name in ("a.JPG", "a.webp", "a.avif", "a.tiff", "a.bmp", "a.gif"):
        photo.save(forms / name)
    photo.save(forms / "png.jpg", "PNG", compress_level=1)
    photo.convert("CMYK").save(forms / "cmyk.jpg", progressive=True)
    photo.convert("RGBA").save(forms / "alpha.png")
    photo.resize((3200, 2400)).save(forms / "large.jpg")
    pillow_heif.from_pillow(photo).save(forms / "a.heic")
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    photo.rotate(90, expand=True).save(forms / "turned.jpg", exif=exif)

    result = run(tmp_path / "ladybird", recipe="dino")
    boxes = np.array(
        [
            np.divide(corners(row), [row["width"], row["height"]] * 2)
            for row in result.boxes.to_pylist()
            if row["rank"] == 0 and (row["path"] == first or forms.name in row["path"])
        ]
    )
    assert len(boxes) == 13
    assert iou(boxes, boxes).min() > 0.85
