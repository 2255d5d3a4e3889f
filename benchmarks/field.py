"""Accuracy on the ten field sets, without examples and then with five example images a class.

python -m benchmarks.field --out runs [--sets pennfudan logos]

Both runs are scored on the images filed under each class, less the examples. "Whole" is the share
of those images whose first box covers the frame, and "true" the share where a true box does.
"""

import argparse
import csv
from pathlib import Path
from statistics import fmean

from benchmarks.measure import SHARED
from coloc_dist import colocalize, evaluate

WHOLE = 0.9  # share of the frame above which a box covers it
FIGURES = "CorLoc", "AP50", "whole", "true"
UNCLEAR = "bccd", "hardhat", "pcb"  # their labels do not say what to box


def read(table: Path) -> list[dict]:
    with table.open(newline="") as file:
        return list(csv.DictReader(file))


def area(box: dict) -> float:
    return (float(box["x1"]) - float(box["x0"])) * (float(box["y1"]) - float(box["y0"]))


def score_set(folder: Path, scratch: Path, preset: str) -> dict[str, dict[str, list[float]]]:
    """The `FIGURES` of each class, without examples and with them."""
    taught = {row["path"] for row in read(folder / "examples.csv")}
    truth = [row for row in read(folder / "truth.csv") if row["path"] not in taught]
    with (scratch / "truth.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, truth[0])
        writer.writeheader()
        writer.writerows(truth)
    largest = {(row["label"], Path(row["path"]).name): area(row) for row in sorted(truth, key=area)}

    figures: dict[str, dict[str, list[float]]] = {"no examples": {}, "examples": {}}
    for mode, examples in zip(figures, (None, folder / "examples.csv"), strict=True):
        options = {"examples": examples, "forget_examples": True, "preset": preset}
        result = colocalize(folder / "images", scratch / "run", **options)
        assert not result.failed, result.failed
        firsts = [box for box in result.boxes.to_pylist() if box["rank"] == 0]
        for row in evaluate(result.out, scratch / "truth.csv").classes.to_pylist():
            whole, true = [], []
            for box in firsts:
                key = box["label"], Path(box["path"]).name
                if box["label"] == row["label"] and key in largest:
                    least = WHOLE * box["width"] * box["height"]
                    whole.append(100 * (area(box) > least))
                    true.append(100 * (largest[key] > least))
            figures[mode][row["label"]] = [
                row["corloc"],
                row["ap50_all"],
                fmean(whole),
                fmean(true),
            ]
    return figures


def mean(rows: list[list[float]]) -> list[float]:
    return [fmean(column) for column in zip(*rows, strict=True)]


def show(name: str, mode: str, cells: list[float]) -> None:
    print(f"{name:<28}{mode:<12}", *(f"{cell:7.1f}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--out", type=Path, required=True, help="where the runs are kept")
    parser.add_argument("--sets", nargs="+", help="by default, all")
    parser.add_argument("--preset", default="default")
    options = parser.parse_args()
    field = options.data / "field"
    names = options.sets or sorted(path.name for path in field.iterdir() if path.is_dir())

    print(" " * 40, *(f"{name:>7}" for name in FIGURES))
    means: dict[str, dict[str, list[float]]] = {}
    for name in names:
        (options.out / name).mkdir(parents=True, exist_ok=True)
        figures = score_set(field / name, options.out / name, options.preset)
        for mode, classes in figures.items():
            means.setdefault(mode, {})[name] = mean(list(classes.values()))
            show(name, mode, means[mode][name])
            for label, cells in classes.items():
                show(f"  {label}", "", cells)
    for mode, sets in means.items():
        show(f"mean of {len(sets)} sets", mode, mean(list(sets.values())))
    if clear := [cells for name, cells in means["no examples"].items() if name not in UNCLEAR]:
        show(f"the {len(clear)} with clear labels", "no examples", mean(clear))


if __name__ == "__main__":
    main()
