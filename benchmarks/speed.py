"""The whole command on `voc2007/sample.csv`, beside the one stage that a peer cannot avoid.

python -m benchmarks.speed --recipe dino --presets default fast
"""

import argparse
import csv
import tempfile
from pathlib import Path

from benchmarks.measure import SHARED, coloc
from coloc_dist import evaluate


def baseline(recipe: str, paths: list[Path]) -> float:
    if recipe == "sift":
        from benchmarks.sift_baseline import seconds_per_image

        return seconds_per_image(paths[:: len(paths) // 30])
    from benchmarks import vit_baseline

    return vit_baseline.seconds_per_image()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED / "voc2007")
    parser.add_argument("--recipe", choices=["dino", "sift"], default="dino")
    parser.add_argument("--presets", nargs="+", default=["default"])
    parser.add_argument("--out", type=Path, help="keep the runs in this new folder")
    options = parser.parse_args()
    with (options.data / "sample.csv").open() as file:
        paths = [options.data / row["path"] for row in csv.DictReader(file)]
    peer = baseline(options.recipe, paths)
    print(f"baseline: {peer:.3f} core-s an image; {len(paths)} images, {len(set(paths))} files")
    with tempfile.TemporaryDirectory() as scratch:
        # Compiling and downloading happen once for an installation.
        coloc("run", *paths[:2], "--out", f"{scratch}/warm", "--recipe", options.recipe)
        for preset in options.presets:
            out = (options.out or Path(scratch)) / f"{options.recipe}-{preset}"
            settings = "--recipe", options.recipe, "--preset", preset
            cost = coloc("run", options.data / "sample.csv", "--out", out, *settings)
            each, per_file = (cost.core_seconds / n for n in (len(paths), len(set(paths))))
            corloc = evaluate(out, options.data / "sample-truth.csv").mean["corloc"]
            print(
                f"{preset}: CorLoc {corloc:.1f}; {each:.4f} core-s an image, {peer / each:.2f} times "
                f"the baseline ({peer / per_file:.2f} by distinct files); {cost}",
                flush=True,
            )


if __name__ == "__main__":
    main()
