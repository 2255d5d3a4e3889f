"""YouTube-Objects by model: Tables 4 and 5 of Joulin, Tang and Fei-Fei (2014).

python -m jobs.youtube_objects YouTubeObjects --voc VOCdevkit/VOC2007 --out runs/youtube

Reads version 1.0, which the paper used, or 2.2. Only shots with an annotated frame are run.
"""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from coloc_dist import read_truth
from coloc_dist.text import text_table
from jobs.papers import by_class, experiment, parser_for, pascal07

MODELS = ["image", "smoothed", "video", "joint"]
PUBLISHED = {
    "aeroplane": [18.36, 21.26, 25.12, 27.54],
    "bird": [19.35, 21.51, 31.18, 33.33],
    "boat": [28.57, 30.95, 27.78, 27.78],
    "car": [32.97, 36.26, 38.46, 34.07],
    "cat": [32.77, 35.29, 41.18, 42.02],
    "cow": [25.68, 25.68, 28.38, 28.38],
    "dog": [38.26, 38.26, 33.91, 35.65],
    "horse": [30.14, 35.62, 35.62, 35.62],
    "motorbike": [15.38, 15.38, 23.08, 21.98],
    "train": [21.43, 23.21, 25.00, 25.00],
    "mean": [26.29, 28.34, 30.97, 31.14],
}

Shot = tuple[Path, dict[int, NDArray]]
"""A folder of frames, and the `(k, 4)` boxes of some, by their place in it."""


def shots_of_version_1(data: Path, label: str) -> Iterator[Shot]:
    for folder in sorted((data / label).glob("data/*/shots/*/")):
        boxes = {}
        for place, frame in enumerate(sorted(folder.glob("frame*.jpg"))):
            if (sticks := Path(f"{frame}_sticks.mat")).exists():
                cells = loadmat(sticks)["coor"].ravel()
                boxes[place] = np.reshape([box.ravel() for box in cells if box.size], (-1, 4))
        if boxes:
            yield folder, boxes


def shots_of_version_2(data: Path, label: str, links: Path) -> Iterator[Shot]:
    """A class's frames lie in one folder, so each shot gets a folder of links to its own."""
    annotated = {}
    for file in sorted((data / "GroundTruth" / label).glob("bb_gt*.mat")):
        (records,) = (value for name, value in loadmat(file).items() if not name.startswith("__"))
        for name, boxes, *_ in records.ravel().tolist():
            annotated[int(re.findall(r"\d+", name.item())[-1])] = boxes.reshape(-1, 4)
    if not annotated:
        return
    for first, last, _ in loadmat(data / "Ranges" / f"ranges_{label}.mat")["ranges"].T.astype(int):
        frames = range(first, last + 1)
        if boxes := {place: annotated[n] for place, n in enumerate(frames) if n in annotated}:
            folder = links / label / f"{first:08d}"
            folder.mkdir(parents=True, exist_ok=True)
            for name in (f"{number:08d}.jpg" for number in frames):
                if not (folder / name).is_symlink():
                    (folder / name).symlink_to(data / label / name)
            yield folder, boxes


def prepare(data: Path, out: Path) -> dict[str, list[Path]]:
    """Write the truth to truth.csv in `out`, and return each class's shots."""
    classes: dict[str, list[Path]] = {}
    out.mkdir(parents=True, exist_ok=True)
    with (out / "truth.csv").open("w", encoding="utf-8", newline="") as file:
        truth = csv.writer(file)
        truth.writerow(["path", "label", "frame", "x0", "y0", "x1", "y1"])
        for label in [*PUBLISHED][:-1]:
            shots = (
                *shots_of_version_1(data, label),
                *shots_of_version_2(data, label, out / "shots"),
            )
            for folder, frames in shots:
                classes.setdefault(label, []).append(folder)
                for frame, boxes in frames.items():
                    # MATLAB counts from 1, and some boxes have their corners swapped.
                    boxes = np.sort(boxes.reshape(-1, 2, 2), axis=1) - np.array([[1], [0]])
                    truth.writerows([folder, label, frame, *box.flat] for box in boxes)
    return classes


def main(arguments: list[str] | None = None) -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--voc", type=Path, help="VOC 2007, whose images the joint model adds")
    options = parser.parse_args(arguments)
    if not (classes := prepare(options.data.absolute(), options.out.absolute())):
        parser.error(f"{options.data} holds no annotated shots")
    truth = read_truth(options.out / "truth.csv")
    runs = [(classes, model) for model in MODELS[:3]]
    if options.voc:
        images = pascal07(options.voc)
        runs += [({label: classes[label] + images.get(label, []) for label in classes}, "video")]
    ours = [
        by_class(experiment(options, inputs, truth, frame_folders=True, video_model=model))
        for inputs, model in runs
    ]
    rows = [
        [label, *(model.get(label) for model in ours), *published]
        for label, published in PUBLISHED.items()
    ]
    print(f"CorLoc of {options.recipe} on {sum(map(len, classes.values()))} shots")
    print(text_table(["class", *MODELS[: len(ours)], *(f"published {m}" for m in MODELS)], rows))


if __name__ == "__main__":
    main()
