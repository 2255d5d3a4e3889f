"""Every class in every image: how complete an export is, and `coloc apply` as a detector.

python -m benchmarks.classes complete cost many --out runs
python -m benchmarks.classes detector --voc VOCdevkit/VOC2007 --out runs
"""

import argparse
import csv
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.detections import Detections, detections_of, matches, objects, read_csv, voc_truth
from benchmarks.field import Set
from benchmarks.measure import SHARED, coloc
from coloc_dist import export
from coloc_dist.evaluation.metrics import average_precision, precision_recall
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Run
from jobs.papers import pascal07, voc_ids

VAL_IMAGES = 1000
IMAGENET_CLASSES = 3624
POOLS = 30, 330  # images
ONE_CLASS = "dog", "person"  # a usual class, and the commonest


def manifest(table: Path, rows: Iterable[tuple[Path, str]]) -> Path:
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *((it.resolve(), to) for it, to in rows)])
    return table


def fresh(out: Path) -> Path:
    shutil.rmtree(out, ignore_errors=True)
    return out


def complete(options: argparse.Namespace) -> None:
    """A default export against every box of every class. The field sets have their examples."""
    for name in options.sets:
        one = Set(name, options.data, options.out / name)
        labels, files = map(set, zip(*one.images, strict=True))
        examples = set(detections_of(read_csv(one.examples))) if one.examples else set()
        keys = [
            (label, file) for label in labels for file in files if (label, file) not in examples
        ]
        for title, settings in ("own class only", {"other_classes": 0}), ("default", {}):
            one.run(one.examples, **settings)
            export(one.out, "csv", table := one.out.with_suffix(".csv"), overwrite=True)
            _, right = matches(detections_of(read_csv(table)), one.every_box, keys)
            recall = right.sum() / objects(one.every_box, keys)
            print(f"{name}, {title}: precision {right.mean():.1%}, recall {recall:.1%}", flush=True)


def cost(options: argparse.Namespace) -> None:
    """The VOC sample's files under their twenty labels, and under one."""
    sample, out = Set("voc", options.data, options.out / "voc"), options.out / "cost"
    files = dict.fromkeys(sample.images.values())
    one = manifest(options.out / "one-label.csv", ((path, "object") for path in files))
    for title, arguments in {
        "twenty classes": [sample.source],
        "each in its own images only": [sample.source, "--other-classes", 0],
        "one class": [one],
    }.items():
        print(f"run, {title}: {coloc('run', *arguments, '--out', fresh(out))}", flush=True)


def many(options: argparse.Namespace) -> None:
    """What one more image costs `apply`, with the sample's 20 classes and with 3,624.

    Each further class is a blend of one of the 20 with noise, so that it responds to real objects.
    """
    sample, rng = Set("voc", options.data, options.out / "voc"), np.random.default_rng(0)
    sample.run(None)
    real, files = Run.open(sample.out), sorted(set(sample.images.values()))
    models = [real.learned(label) for label in real.labels()]
    for classes in (len(models), IMAGENET_CLASSES):
        run = Run.create(fresh(options.out / "many"), real.settings)
        for number in range(classes):
            model = {name: it.copy() for name, it in models[number % len(models)].items()}
            if number >= len(models):
                for vector in model["probes"][:-1, 0], model["mean_appearance"]:
                    vector[:] = 0.8 * vector + 0.6 * rng.permutation(vector)
            run.publish(ClassRecord(label=f"class{number}", state="done", images=1), {}, model)
        spent = []
        for count in POOLS:
            pool = manifest(options.out / "pool.csv", ((it, "new") for it in files[:count]))
            spent += [coloc("apply", run.folder, pool, "--out", fresh(options.out / "applied"))]
            print(f"apply, {classes:,} classes, {count} images: {spent[-1]}", flush=True)
        each = (spent[1].core_seconds - spent[0].core_seconds) / (POOLS[1] - POOLS[0])
        print(f"    {each:.3f} core-s for each further image")


def detector(options: argparse.Namespace) -> None:
    """Learn from the image labels of VOC's `train` half, and detect in a sample of `val`."""
    voc, out = options.voc, options.out
    train = set(voc_ids(voc, "train"))
    rows = [(it, label) for label, own in pascal07(voc).items() for it in own if it.stem in train]
    learning = "run", manifest(out / "train.csv", rows), "--other-classes", 0
    print(f"run on train: {coloc(*learning, '--out', out / 'train')}", flush=True)

    chosen = np.random.default_rng(0).choice(voc_ids(voc, "val"), VAL_IMAGES, replace=False)
    paths = [voc / "JPEGImages" / f"{name}.jpg" for name in chosen]
    applying = "apply", out / "train", manifest(out / "val.csv", ((it, "new") for it in paths))
    print(f"apply, twenty classes: {coloc(*applying, '--out', fresh(out / 'val'))}", flush=True)
    found = detections_of(Run.open(out / "val").table("boxes").to_pylist())
    show_map(found, voc_truth(voc, chosen), [path.name for path in paths])
    for label in ONE_CLASS:
        spent = coloc(*applying, "--only", label, "--out", fresh(out / "val-one"))
        print(f"apply, {label} only: {spent}", flush=True)


def show_map(found: Detections, truth: Detections, files: list[str]) -> None:
    """As VOC 2007 defines it, on eleven points, and as later years do, on all."""
    figures = {}
    for label in sorted({label for label, _ in truth}):
        keys = [(label, file) for file in files]
        ranking = *matches(found, truth, keys), objects(truth, keys)
        precision, recall = precision_recall(*ranking)
        points = [precision[recall >= it].max(initial=0) for it in np.linspace(0, 1, 11)]
        figures[label] = 100 * np.mean(points), average_precision(*ranking, envelope=True)
    print("mAP50: {:.1f} on 11 points, {:.1f} on all".format(*np.mean([*figures.values()], axis=0)))
    print("   ", *(f"{label} {eleven:.0f}" for label, (eleven, _) in figures.items()), flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (complete, cost, many, detector)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--voc", type=Path, help="VOC 2007 trainval, for `detector`")
    parser.add_argument("--out", type=Path, required=True, help="where the runs are kept")
    parser.add_argument("--sets", nargs="+", default=["vhr", "bccd", "voc"], help="for `complete`")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
