import io

import numpy as np
from PIL import Image, ImageEnhance

from coloc_dist.demo import scene
from coloc_dist.sources.duplicates import near_copies, signatures


def test_edited_copies_share_a_group_and_other_photos_do_not():
    rng = np.random.default_rng(0)
    photos = [Image.fromarray(scene("fish", rng)[0]) for _ in range(30)]
    blanks = [Image.new("RGB", (9, 9), colour) for colour in ("white", "black")]
    photos[0].save(squeezed := io.BytesIO(), "JPEG", quality=20)
    copies = [
        Image.open(squeezed),
        photos[0].resize((100, 75)),
        photos[0].crop((4, 3, 316, 237)),
        ImageEnhance.Brightness(photos[0]).enhance(0.7),
    ]
    thumbnails = [np.asarray(it.resize((16, 16), Image.BOX)) for it in photos + blanks + copies]
    assert near_copies(signatures(thumbnails)).tolist() == [*range(32), 0, 0, 0, 0]
