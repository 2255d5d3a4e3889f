"""Lay out five public sets that chose none of our constants, in the form of the field sets.

python -m benchmarks.held_out CLONES OUT
python -m benchmarks.field suite --data OUT --out runs --sets aquarium cards mri pears tables

CLONES holds each repository of SETS as `owner+name/repo`. Do not tune anything on these sets.
"""

import argparse
import csv
import random
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from coloc_dist.annotations import read_truth

IMAGES = 60  # a set, shared evenly among its classes
EXAMPLES = 5  # images a class
HEADER = "path", "label", "frame", "x0", "y0", "x1", "y1"


@dataclass(frozen=True)
class Source:
    repository: str
    commit: str
    authors: str
    licence: str
    paths: tuple[str, ...]
    """The images and their annotations, as Git's pathspecs."""
    labels: dict[str, str]
    """The source's name for each of our labels."""
    shot: str = ".+"
    """Matches the start of a file's name that crops of a photo, or frames of a video, share."""
    columns: str = ""
    """The header that the source's tables lack."""


SETS = {
    "aquarium": Source(
        "sumit2011/underwater-object-detection",
        "eee4be3324cd019b9032bb13f22a756a77866503",
        authors="Roboflow (Aquarium Combined)",
        licence="CC BY 4.0",
        paths=("dataset/aquarium_pretrain",),
        labels={"stingray": "stingray", "shark": "shark", "fish": "fish"},
        shot=r"IMG_\d+",
    ),
    "cards": Source(
        "EdjeElectronics/TensorFlow-Object-Detection-API-Tutorial-Train-Multiple-Objects-Windows-10",
        "c1645825822622fc75919b6be253779d49678f55",
        authors="Edje Electronics",
        licence="Apache 2.0",
        paths=("images/train", "images/test"),
        labels={"ace": "ace", "king": "king", "nine": "nine"},
    ),
    "mri": Source(
        "nanonane/RCS-YOLO",
        "57449ecb207bb6c377a747f8fcd480960ea52073",
        authors="Jun Cheng et al. (brain tumor dataset, figshare 1512427)",
        licence="CC BY 4.0 at figshare; the copy does not state it",
        paths=("dataset-brain-tumor/categorized/[012]/*",),
        labels={"glioma": "2", "meningioma": "1", "pituitary_tumor": "0"},
    ),
    "pears": Source(
        "ai-agriculture-circuits-and-systems/Pear640",
        "77af95b817427b4be627c6304bd00705cb929367",
        authors="Kodors, Sondors, Lācis, Rubauskis, Apeināns and Zarembo (Pear640)",
        licence="CC BY 4.0",
        paths=("data/images/*.jpg", "data/labels"),
        labels={"pear": "0"},
        shot=r"DSC_\d+",
    ),
    "tables": Source(
        "sgrpanchal31/table-detection-dataset",
        "8f7e17bc1749a06fa006e92c6c978f3b5baa0e01",
        authors="Sagar (sgrpanchal31), who does not say where the scans and boxes are from",
        licence="MIT, for the repository",
        paths=("images", "train.csv", "val.csv"),
        labels={"table": "table"},
        columns="path,x0,y0,x1,y1,label",
    ),
}


def unpack(source: Source, clones: Path, folder: Path) -> None:
    clone = clones / source.repository.replace("/", "+") / "repo"
    archive = folder / "source.tar"
    git = "git", "-C", clone, "archive", "--output", archive, source.commit
    subprocess.run([*git, *source.paths], check=True)
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    archive.unlink()
    if source.columns:
        for table in folder.glob("*.csv"):
            table.write_text(f"{source.columns}\n{table.read_text()}")


def lay_out(source: Source, folder: Path, out: Path) -> None:
    """Each class in turn takes the first images that hold it, in a seeded order, one a shot."""
    truth, rng = read_truth(folder), random.Random(0)
    paths = sorted(it for it in folder.rglob("*") if it.suffix.lower() in (".jpg", ".png"))
    rng.shuffle(paths)
    shots, rows, examples = set(), [], []

    def rows_of(path: Path, label: str) -> list[tuple]:
        with Image.open(path) as image:
            boxes = truth.boxes(source.labels[label], str(path), None, *image.size)
        corners = [] if boxes is None else boxes.round().astype(int).tolist()
        return [(f"{path.stem}.jpg", label, "", *box) for box in corners]

    for label in source.labels:
        chosen = []
        for path in paths:
            shot = re.match(source.shot, path.name)[0]
            if shot not in shots and rows_of(path, label):
                shots.add(shot)
                chosen.append(path)
            if len(chosen) == IMAGES // len(source.labels):
                break
        (out / "images" / label).mkdir(parents=True)
        for path in chosen:
            save(path, out / "images" / label / f"{path.stem}.jpg")
            rows += [row for other in source.labels for row in rows_of(path, other)]
        examples += [row for path in rng.sample(chosen, EXAMPLES) for row in rows_of(path, label)]
    for name, table in ("truth.csv", rows), ("examples.csv", examples):
        with (out / name).open("w", newline="") as file:
            csv.writer(file).writerows([HEADER, *sorted(table)])
    print(f"{out.name}: {len(shots)} images, {len(rows)} boxes. {source.authors}. {source.licence}")


def save(path: Path, target: Path) -> None:
    """A PNG is saved again as JPEG, as in the field sets."""
    with Image.open(path) as image:
        if image.format == "PNG":
            image.convert("RGB").save(target, quality=90)
        else:
            shutil.copyfile(path, target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("out", type=Path, help="gets a new folder, field/<set>, for each set")
    options = parser.parse_args()
    for name, source in SETS.items():
        with TemporaryDirectory() as folder:
            unpack(source, options.clones, Path(folder))
            lay_out(source, Path(folder), options.out / "field" / name)


if __name__ == "__main__":
    main()
