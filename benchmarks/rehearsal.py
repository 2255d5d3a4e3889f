"""The whole ImageNet job on tiny generated images, in classes of ImageNet's sizes.

python -m benchmarks.rehearsal --shares 0.1 0.3
"""

import argparse
import csv
import io
import tarfile
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import SHARED, measure, megabytes

SIDE = 32


def write_imagenet(folder: Path, sizes: dict[str, int]) -> None:
    """A tar for each synset, and Kaggle's table of boxes."""
    rng = np.random.default_rng(0)
    (folder / "images").mkdir(parents=True)
    with (folder / "boxes.csv").open("w") as boxes:
        boxes.write("ImageId,PredictionString\n")
        for synset, size in sizes.items():
            thing = rng.integers(0, 256, (16, 16, 3), np.uint8)
            with tarfile.open(folder / "images" / f"{synset}.tar", "w") as archive:
                for number in range(size):
                    image = cv2.resize(rng.integers(60, 200, (2, 2, 3), np.uint8), (SIDE, SIDE))
                    x, y = rng.integers(0, SIDE - 16, 2)
                    image[y : y + 16, x : x + 16] = thing
                    data = cv2.imencode(".jpg", image)[1].tobytes()
                    member = tarfile.TarInfo(f"{synset}_{number}.JPEG")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))
                    boxes.write(f"{synset}_{number},{synset} {x + 1} {y + 1} {x + 16} {y + 16}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED / "imagenet")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.1, 0.3])
    parser.add_argument("--classes", type=int, default=3624)
    options = parser.parse_args()
    with (options.data / "class-sizes.csv").open() as file:
        full = {row["wnid"]: int(row["n_xml"]) for row in csv.DictReader(file)}
    for share in options.shares:
        sizes = {it: max(round(share * full[it]), 1) for it in list(full)[: options.classes]}
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_imagenet(folder, sizes)
            cost = measure(
                *("-m", "jobs.imagenet", folder / "images", "--boxes", folder / "boxes.csv"),
                *("--hierarchy", options.data / "wordnet.is_a.txt", "--out", folder / "run"),
                *("--protocol", "paper", "--words", 32),
            )
            disk, features = megabytes(folder / "run"), megabytes(folder / "run" / "features")
        print(
            f"{len(sizes):,} classes, {sum(sizes.values()):,} images: {cost}; "
            f"features {features:.0f} MB, results {disk - features:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
