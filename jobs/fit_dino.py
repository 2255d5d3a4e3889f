"""Fit the `dino` recipe's background statistics on a folder of photos of anything.

    python -m jobs.fit_dino ../shared/data/generic/images

Only the pixels are read. A few hundred varied photos are enough.
"""

import argparse
from pathlib import Path

from coloc_dist.io import read_pictures
from coloc_dist.io.names import role_of
from coloc_dist.recipes.dino import background
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.recipes.interface import Recipe
from coloc_dist.settings import Settings

MOST_PHOTOS = 2000  # their tokens are held at once, in about 4 GB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--to", type=Path, default=background.SHIPPED)
    arguments = parser.parse_args()

    paths = [str(path) for path in sorted(arguments.photos.resolve().rglob("*"))]
    paths = [path for path in paths if role_of(path) == "image"]
    if not paths:
        parser.error(f"{arguments.photos} holds no photos.")
    paths = paths[:: 1 + (len(paths) - 1) // MOST_PHOTOS]
    recipe = Recipe(Settings.of(recipe="dino"))
    photos = (next(read_pictures(path, None, recipe.side)).pixels for path in paths)
    images = [PatchFeatures(recipe.extract(photo)) for photo in photos]
    background.estimate(images).save(arguments.to)
    print(f"Fitted on {len(paths)} photos: {arguments.to}")


if __name__ == "__main__":
    main()
