"""Every instance, on the ten field sets and the VOC sample, beside OWL-ViT.

python -m benchmarks.field suite peer masks ablation curve --out runs [--sets pennfudan voc]

A class is scored on the images filed under it, less its examples. A set's figure is the mean over
its classes. `suite` times fresh runs, and the later parts reuse their features.
"""

import argparse
import csv
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from distributed import Client
from numpy.typing import NDArray

from benchmarks.detections import (
    Detections,
    Key,
    detections_of,
    figures,
    matches,
    read_csv,
    voc_truth,
)
from benchmarks.measure import SHARED, coloc
from coloc_dist import colocalize, export
from coloc_dist.store.run import Run

UNCLEAR = "bccd", "hardhat", "pcb"  # their labels do not say what to box
COUNTS = 0, 1, 2, 5, 10  # of example images, on the curve
ABLATIONS = {
    "no joint choice": {"similarity": 0, "discriminability": 0},
    "no zoom": {"zoom_area": 0},
}


@cache
def cluster() -> Client:
    """One for the many short runs, which would otherwise spend their time starting."""
    return Client(threads_per_worker=1, dashboard_address=None)


@dataclass(frozen=True)
class Set:
    name: str
    data: Path
    out: Path

    @property
    def folder(self) -> Path:
        return self.data / ("voc2007" if self.name == "voc" else f"field/{self.name}")

    @property
    def source(self) -> Path:
        return self.folder / ("sample.csv" if self.name == "voc" else "images")

    @property
    def examples(self) -> Path | None:
        return None if self.name == "voc" else self.folder / "examples.csv"

    @cached_property
    def images(self) -> dict[Key, Path]:
        if self.name == "voc":
            rows = [(it["label"], self.folder / it["path"]) for it in read_csv(self.source)]
        else:
            rows = [(path.parent.name, path) for path in sorted(self.source.glob("*/*"))]
        return {(label, path.name): path for label, path in rows}

    @cached_property
    def truth(self) -> Detections:
        table = "sample-truth.csv" if self.name == "voc" else "truth.csv"
        return detections_of(read_csv(self.folder / table))

    @cached_property
    def every_box(self) -> Detections:
        """Of every class in each image. A field set's truth has them anyway."""
        names = {path.stem for path in self.images.values()}
        return voc_truth(self.folder, names) if self.name == "voc" else self.truth

    @property
    def bare(self) -> "Set":
        """With a run directory of its own, for a run without the set's examples."""
        return replace(self, out=self.out.with_name(f"{self.name}-bare")) if self.examples else self

    def classes(self, without: object = None) -> dict[str, list[Key]]:
        """The images to score: by default, all but the set's own examples."""
        if without is None:
            without = detections_of(read_csv(self.examples)) if self.examples else ()
        keys = defaultdict(list)
        for key in self.images:
            if key not in without:
                keys[key[0]].append(key)
        return keys

    def run(self, examples: Path | None, **settings: object) -> None:
        result = colocalize(
            self.source,
            self.out,
            examples=examples,
            forget_examples=True,
            client=cluster(),
            **settings,
        )
        assert not result.failed, result.failed

    def boxes(self) -> Detections:
        run = Run.open(self.out)
        tables = (run.table("boxes", record.label) for record in run.records())
        return detections_of(row for table in tables for row in table.to_pylist())

    def score(self, without: object = None) -> dict[str, NDArray]:
        """By class, of the run as it stands."""
        exported = self.out.with_suffix(".csv")
        exported.unlink(missing_ok=True)
        export(self.out, "csv", exported)
        found, kept = self.boxes(), detections_of(read_csv(exported))
        classes = self.classes(without).items()
        return {label: figures(found, kept, self.truth, keys) for label, keys in classes}


def field_sets(data: Path, out: Path, names: Sequence[str] = ()) -> list[Set]:
    """By default all, with the VOC sample last."""
    field = sorted(path.name for path in (data / "field").iterdir() if path.is_dir())
    return [Set(name, data, out / name) for name in names or [*field, "voc"]]


def show(name: str, cells: NDArray, note: object = "") -> None:
    print(f"{name:<44}", *(f"{cell:6.1f}" for cell in cells), note, flush=True)


def mean(rows: dict[str, NDArray]) -> NDArray:
    return np.mean(list(rows.values()), axis=0)


def show_means(name: str, sets: dict[str, NDArray]) -> None:
    field = {it: cells for it, cells in sets.items() if it != "voc"}
    clear = {it: cells for it, cells in field.items() if it not in UNCLEAR}
    for rows, which in (field, "field sets"), (clear, "with clear labels"):
        if rows:
            show(f"{name}: {len(rows)} {which}", mean(rows))


def suite(sets: list[Set], preset: str) -> None:
    """Accuracy and cost; how often a box of each score is right; and which classes are flagged."""
    with_examples = [one for one in sets if one.examples]
    for mode in ("no examples", "examples"):
        means, seconds, judged, flags = {}, {}, defaultdict(list), []
        for one in [it.bare for it in sets] if mode == "no examples" else with_examples:
            shutil.rmtree(one.out, ignore_errors=True)
            examples = ("--examples", one.examples) if mode == "examples" else ()
            cost = coloc("run", one.source, "--out", one.out, "--preset", preset, *examples)
            classes = one.score()
            means[one.name], seconds[one.name] = mean(classes), cost.core_seconds
            show(f"{mode}: {one.name}", means[one.name], cost)
            doubts = {it.label: it.doubts for it in Run.open(one.out).records()}
            for label, cells in classes.items():
                show(f"    {label}", cells, "flagged" * bool(doubts[label]))
            if mode == "examples" or one.name not in UNCLEAR:
                keys = [key for own in one.classes().values() for key in own]
                judged[one.name == "voc"].append(matches(one.boxes(), one.truth, keys))
                flags += [(cells[0], bool(doubts[label])) for label, cells in classes.items()]
        show_means(mode, means)
        print(f"    field sets: {sum(seconds.values()) - seconds.get('voc', 0):.0f} core-s")
        for is_voc, parts in judged.items():
            show_calibration("voc" if is_voc else "field", *np.hstack(parts))
        corloc, flagged = np.reshape(flags, (-1, 2)).T
        for name, among in ("under 30", corloc < 30), ("over 70", corloc > 70):
            print(f"    flagged, of classes {name} CorLoc: {flagged @ among:.0f} of {among.sum()}")


def show_calibration(name: str, scores: NDArray, right: NDArray) -> None:
    bins = np.minimum(5 * scores, 4).astype(int)
    cells = (f"{scores[bins == it].mean():.0%} {right[bins == it].mean():.0%}" for it in set(bins))
    print(f"    {name}, mean score and share right by bin:", " | ".join(cells))


def peer(sets: list[Set], preset: str) -> None:
    from benchmarks import owlvit

    means = {}
    for one in sets:
        found, seconds = owlvit.detect(one.images)
        kept = {key: boxes[boxes[:, 4] >= owlvit.SURE] for key, boxes in found.items()}
        classes = {it: figures(found, kept, one.truth, own) for it, own in one.classes().items()}
        means[one.name] = mean(classes)
        show(f"OWL-ViT: {one.name}", means[one.name], f"{seconds:.1f} core-s")
    show_means("OWL-ViT", means)


def masks(sets: list[Set], preset: str) -> None:
    """The field sets have their examples. After `suite`, the cost is that of the masks alone."""
    means = {}
    for one in sets:
        examples = ("--examples", one.examples) if one.examples else ()
        cost = coloc("run", one.source, "--out", one.out, "--preset", preset, "--masks", *examples)
        means[one.name] = mean(one.score())
        show(f"masks: {one.name}", means[one.name], cost)
    show_means("masks", means)


def ablation(sets: list[Set], preset: str) -> None:
    """The field sets have their examples."""
    for name, settings in ABLATIONS.items():
        means = {}
        for one in sets:
            one.run(one.examples, preset=preset, **settings)
            means[one.name] = mean(one.score())
            show(f"{name}: {one.name}", means[one.name])
        show_means(name, means)


def curve(sets: list[Set], preset: str) -> None:
    """Three draws of ten images a class. Every count is scored without all ten.

    To save time, no class is looked for in another's images.
    """
    rows = {count: defaultdict(list) for count in COUNTS}
    for one in sets:
        classes = [[it for it in own if it in one.truth] for own in one.classes(()).values()]
        rng, table = np.random.default_rng(0), one.out.with_suffix(".examples.csv")
        draws = [[[own[i] for i in rng.permutation(len(own))] for own in classes] for _ in range(3)]
        for count in COUNTS:
            for draw in draws:
                with table.open("w", newline="") as file:
                    keys = [key for own in draw for key in own[:count]]
                    boxes = ([*key[::-1], *box[:4]] for key in keys for box in one.truth[key])
                    csv.writer(file).writerows([["path", "label", "x0", "y0", "x1", "y1"], *boxes])
                one.run(table if count else None, preset=preset, other_classes=0)
                without = {key for own in draw for key in own[: max(COUNTS)]}
                rows[count][one.name].append(mean(one.score(without)))
            show(f"{count} examples: {one.name}", np.mean(rows[count][one.name], axis=0))
    for count, by_set in rows.items():
        show_means(f"{count} examples", {it: np.mean(own, axis=0) for it, own in by_set.items()})


def main() -> None:
    parts = {part.__name__: part for part in (suite, peer, masks, ablation, curve)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--out", type=Path, required=True, help="where the runs are kept")
    parser.add_argument("--sets", nargs="+", help="by default, all")
    parser.add_argument("--preset", default="default")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    sets = field_sets(options.data, options.out, options.sets)
    print(" " * 44, "CorLoc   AP50   AP75     F1")
    for part in options.parts:
        parts[part](sets, options.preset)


if __name__ == "__main__":
    main()
