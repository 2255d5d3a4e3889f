import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance

from coloc_dist.demo import scene
from coloc_dist.io.duplicates import THUMBNAIL_SIZE, duplicate_groups


def groups(images):
    thumbnails = [np.asarray(image.resize(THUMBNAIL_SIZE, Image.BOX)) for image in images]
    return duplicate_groups(np.stack(thumbnails)).tolist()


def photo(rng):
    return Image.fromarray(scene("fish", rng)[0])


def test_edited_copies_share_a_group_and_other_photos_do_not():
    rng = np.random.default_rng(0)
    photos = [photo(rng) for _ in range(30)]
    blanks = [Image.new("RGB", (9, 9), colour) for colour in ("white", "black")]
    photos[0].save(squeezed := io.BytesIO(), "JPEG", quality=20)
    copies = [
        Image.open(squeezed),
        photos[0].resize((100, 75)),
        photos[0].crop((4, 3, 316, 237)),
        ImageEnhance.Brightness(photos[0]).enhance(0.7),
        ImageEnhance.Brightness(photos[0]).enhance(1.3),
    ]
    assert groups(photos + blanks + copies) == [*range(32), 0, 0, 0, 0, 0]


@pytest.mark.parametrize("on_white", [True, False])
def test_objects_on_one_backdrop_are_not_copies(on_white):
    rng = np.random.default_rng(0)
    backdrop = Image.new("RGB", (320, 240), "white") if on_white else photo(rng)
    images = [backdrop.copy() for _ in range(40)]
    for image in images:
        image.paste(
            Image.fromarray(rng.integers(0, 256, (3, 3, 3), np.uint8)).resize((90, 90)), (115, 75)
        )
    assert groups([*images, images[7].resize((160, 120))]) == [*range(40), 7]


def test_one_shape_in_several_colours_is_not_a_copy():
    images = []
    for colour in ("red", "green", "navy", "black", "grey", "orange"):
        images.append(Image.new("RGB", (200, 200), "white"))
        ImageDraw.Draw(images[-1]).ellipse((50, 50, 150, 150), colour)
    assert groups(images) == [*range(6)]


def test_likeness_does_not_chain():
    rng = np.random.default_rng(0)
    first, last = photo(rng), photo(rng)
    found = groups([Image.blend(first, last, step / 60) for step in range(61)])
    assert found[0] == found[1] != found[-1]
