"""The ImageNet study: Table 4 and Figures 8 and 9 of Tang, Joulin, Li and Fei-Fei (2014).

python -m jobs.imagenet IMAGES --boxes ANNOTATIONS --hierarchy wordnet.is_a.txt --out runs/imagenet
"""

import argparse
import random
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from coloc_dist import ColocError, colocalize, evaluate, read_truth, submit
from coloc_dist.annotations import Truth
from coloc_dist.io import find_classes, list_items
from jobs.imagenet_figures import write_figures

PROTOCOLS = {"paper": {"recipe": "sift", "preset": "imagenet"}, "default": {}}
SAMPLED_CLASSES, SAMPLED_IMAGES = 3, 64
SYNSET = re.compile(r"n\d{8}")


def read_boxes(path: str) -> Truth:
    """The truth, by synset. A box that names a dog's breed instead takes its file's synset."""
    truth = read_truth(path)
    codes, rows = {label: code for code, label in enumerate(truth.labels)}, truth.rows.copy()
    breeds = [code for label, code in codes.items() if not SYNSET.fullmatch(label)]
    for row in np.flatnonzero(np.isin(rows["label"], breeds)):
        if synsets := SYNSET.findall(truth.paths[rows["image"][row]]):
            rows["label"][row] = codes.setdefault(synsets[-1], len(codes))
    return Truth(truth.paths, truth.aliases, list(codes), rows)


def annotated(images: str, truth: Truth, only: list[str] | None) -> dict[str, list[str]]:
    """The images that have boxes, by synset. The truth only picks them: no box goes further."""
    wanted = set(truth.labels) & set(only or truth.labels)
    classes = {}
    for source in find_classes([images]):
        if source.label in wanted:
            label, paths = source.label, [item.path for item in list_items(source)]
            own = truth.match({label: paths})
            classes[label] = [p for p in paths if has_boxes(own, label, p)]
    classes = {label: paths for label, paths in classes.items() if paths}
    if not classes:
        raise ColocError(f"No image in {images} has boxes. Its classes must be named by synset.")
    return classes


def has_boxes(truth: Truth, label: str, path: str) -> bool:
    boxes = truth.boxes(label, path, None, 1, 1)
    return boxes is not None and len(boxes) > 0


def estimate(classes: dict[str, list[str]], settings: dict) -> None:
    """Time a sample on one core, less the start-up that a run of one image shows."""
    labels = random.Random(0).sample(sorted(classes), min(SAMPLED_CLASSES, len(classes)))
    sample = {label: classes[label][:SAMPLED_IMAGES] for label in labels}
    single = {labels[0]: classes[labels[0]][:1]}

    def cost(sources: dict[str, list[str]]) -> tuple[float, int, int]:
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            colocalize(sources, out, workers=1, **settings)
            features = size_of(Path(out, "features"))
            return time.perf_counter() - start, features, size_of(Path(out)) - features

    cost({labels[0]: classes[labels[0]][:2]})  # compiles and downloads
    start_up = cost(single)[0]
    seconds, features, results = cost(sample)
    images = sum(map(len, sample.values()))
    scale = sum(map(len, classes.values())) / images
    hours = max(seconds - start_up, 0) * scale / 3600
    print(
        f"Estimated from {images} images: {hours:.3g} core-hours, "
        f"{results * scale / 1e9:.3g} GB of results, and {features * scale / 1e9:.3g} GB of "
        "features, which --drop-features frees class by class."
    )


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", help="a folder of synset tars or folders, or the tar of tars")
    parser.add_argument("--boxes", required=True, help="annotation archives, or Kaggle's CSV")
    parser.add_argument("--out", required=True, help="the run directory: a path or a URL")
    parser.add_argument("--figures", type=Path, help="a local folder (default: OUT-figures)")
    parser.add_argument("--hierarchy", type=Path, help="wordnet.is_a.txt, for CorLoc by height")
    parser.add_argument("--protocol", choices=PROTOCOLS, default="default")
    parser.add_argument("--only", action="append", metavar="SYNSET")
    parser.add_argument("--words", type=int, help="a smaller codebook, to rehearse")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--scheduler")
    parser.add_argument("--drop-features", action="store_true")
    parser.add_argument("--dry-run", action="store_true", help="only estimate time and disk")
    options = parser.parse_args(arguments)
    if "://" in options.out and not options.figures:
        parser.error("with a URL for --out, name a local folder with --figures")
    settings = PROTOCOLS[options.protocol] | ({"words": options.words} if options.words else {})
    settings |= {"other_classes": 0}  # the study scores each class in its own images only

    truth = read_boxes(options.boxes)
    classes = annotated(options.images, truth, options.only)
    print(
        f"{len(classes):,} classes and {sum(map(len, classes.values())):,} images have boxes. "
        "The paper had 3,624 and 939,542.",
        flush=True,
    )
    if options.dry_run:
        estimate(classes, settings)
        return

    cluster = {name: getattr(options, name) for name in ("workers", "scheduler", "drop_features")}
    with submit(classes, options.out, **cluster, **settings) as submission:
        while not submission.wait(60):
            print(f"{submission.progress.classes_done:,} classes are done", flush=True)
        failed = submission.result().failed
    figures = options.figures or Path(f"{options.out.rstrip('/')}-figures")
    print(write_figures(evaluate(options.out, truth), options.hierarchy, figures))
    print(f"Tables and plots: {figures}")
    if failed:
        raise ColocError(f"{len(failed)} classes failed: see `coloc status {options.out}`.")


if __name__ == "__main__":
    try:
        main()
    except (ColocError, OSError) as error:
        sys.exit(f"error: {error}")
