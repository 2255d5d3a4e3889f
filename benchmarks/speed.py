"""The whole command on `voc2007/sample.csv`, beside the one stage that a peer cannot avoid.

python -m benchmarks.speed --recipe dino --presets default fast
"""

import argparse
import csv
import tempfile
from pathlib import Path

from benchmarks.measure import SHARED, coloc
from coloc_dist import evaluate


def baselines(recipe: str, paths: list[Path]) -> dict[str, float]:
    """Core-seconds an image."""
    if recipe == "sift":
        from benchmarks.sift_baseline import seconds_per_image

        some = paths[:: len(paths) // 30]
        return {
            "OpenCV on our patch": seconds_per_image(some),
            "OpenCV at keypoint size 4": seconds_per_image(some, keypoint_size=4),
        }
    from benchmarks import vit_baseline

    return {"ViT-S": vit_baseline.seconds_per_image()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED / "voc2007")
    parser.add_argument("--recipe", choices=["dino", "sift"], default="dino")
    parser.add_argument("--presets", nargs="+", default=["default"])
    parser.add_argument("--out", type=Path, help="keep the runs in this new folder")
    options = parser.parse_args()
    with (options.data / "sample.csv").open() as file:
        paths = [options.data / row["path"] for row in csv.DictReader(file)]
    peers = baselines(options.recipe, paths)
    print(f"{len(paths)} images in {len(set(paths))} files")
    with tempfile.TemporaryDirectory() as scratch:
        # Compiling and downloading happen once for an installation.
        coloc("run", *paths[:2], "--out", f"{scratch}/warm", "--recipe", options.recipe)
        for preset in options.presets:
            out = (options.out or Path(scratch)) / f"{options.recipe}-{preset}"
            settings = "--recipe", options.recipe, "--preset", preset
            cost = coloc("run", options.data / "sample.csv", "--out", out, *settings)
            each, per_file = (cost.core_seconds / n for n in (len(paths), len(set(paths))))
            corloc = evaluate(out, options.data / "sample-truth.csv").mean["corloc"]
            print(f"{preset}: CorLoc {corloc:.1f}; {each:.4f} core-s an image; {cost}")
            for name, peer in peers.items():
                print(
                    f"    {name}, {peer:.3f} core-s: {peer / each:.2f} times as fast, "
                    f"or {peer / per_file:.2f} counting each file once",
                    flush=True,
                )


if __name__ == "__main__":
    main()
