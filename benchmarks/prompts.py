"""Prompts and no boxes, on the ten field sets and the VOC sample; and what a large class costs.

python -m benchmarks.prompts names nonsense --out runs [--sets hardhat voc]
python -m benchmarks.prompts cost --voc VOCdevkit/VOC2007 --out runs

The names are those that `benchmarks.field peer` gives to OWL-ViT, and the scoring is the same.
"""

import argparse
import csv
import shutil
from pathlib import Path

from benchmarks.field import Set, field_sets, mean, show, show_means
from benchmarks.measure import SHARED, coloc
from benchmarks.owlvit import NAMES, detect
from coloc_dist.store.run import Run

NONSENSE = "zxqv blorf"
LARGE_CLASS = 500  # images
TIMED = 20  # of them, on which OWL-ViT alone is timed; it takes as long on any image


def suite(name: str, sets: list[Set], workers: list[object]) -> None:
    means = {}
    for one in sets:
        texts = ["{}", *(f"{it}={NAMES[it]}" for it in one.classes() if it in NAMES)]
        options = [f"--prompt={it}" for it in (texts if name == "names" else [NONSENSE])]
        shutil.rmtree(one.out, ignore_errors=True)
        cost = coloc("run", one.source, "--out", one.out, *options, *workers)
        classes = one.score()
        means[one.name] = mean(classes)
        show(f"{name}: {one.name}", means[one.name], cost)
        for record in Run.open(one.out).records():
            show(f"    {record.label}", classes[record.label], f"weight {record.prompt_weight:.2f}")
    show_means(name, means)


def large_class(voc: Path, out: Path, workers: list[object]) -> None:
    """People, from the `train` half."""
    rows = map(str.split, (voc / "ImageSets/Main/person_train.txt").read_text().splitlines())
    paths = [voc.resolve() / f"JPEGImages/{name}.jpg" for name, flag in rows if flag == "1"]
    manifest = out.with_suffix(".csv")
    with manifest.open("w", newline="") as file:
        listed = ([path, "person"] for path in paths[:LARGE_CLASS])
        csv.writer(file).writerows([["path", "label"], *listed])
    shutil.rmtree(out, ignore_errors=True)
    cost = coloc("run", manifest, "--out", out, "--prompt", "{}", *workers)
    alone = detect({("person", path.name): path for path in paths[:TIMED]})[1] / TIMED * LARGE_CLASS
    print(f"{LARGE_CLASS} images: {cost}")
    print(f"OWL-ViT alone: {alone:.0f} core-s; ours is {cost.core_seconds / alone:.0%} of that")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["names", "nonsense", "cost"])
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--out", type=Path, required=True, help="where the runs are kept")
    parser.add_argument("--sets", nargs="+", help="by default, all")
    parser.add_argument("--voc", type=Path, help="for cost: the folder VOC2007 of trainval")
    parser.add_argument("--workers", help="by default, as cores and memory allow")
    options = parser.parse_args()
    if "cost" in options.parts and not options.voc:
        parser.error("cost needs --voc")
    options.out.mkdir(parents=True, exist_ok=True)
    sets = field_sets(options.data, options.out, options.sets)
    workers = ["--workers", options.workers] if options.workers else []
    print(" " * 44, "CorLoc   AP50   AP75     F1")
    for part in options.parts:
        if part == "cost":
            large_class(options.voc, options.out / "large", workers)
        else:
            suite(part, sets, workers)


if __name__ == "__main__":
    main()
