"""What it costs to run again in the same directory, on the VOC sample and on 400 photos.

python -m benchmarks.reruns
"""

import tempfile

from benchmarks.measure import SHARED, coloc
from coloc_dist import Run

CHANGES = {
    "fresh": [],
    "nothing changed": [],
    "--similarity 0.5": ["--similarity", 0.5],
    "and --doubtful-score 0.3": ["--similarity", 0.5, "--doubtful-score", 0.3],
}


def main() -> None:
    with tempfile.TemporaryDirectory() as out:
        for name, options in CHANGES.items():
            cost = coloc("run", SHARED / "voc2007/sample.csv", "--out", out, *options)
            stages = dict.fromkeys(stage for it in Run.open(out).records() for stage in it.seconds)
            print(f"sample, {name}: {cost}; stages last run: {', '.join(stages)}", flush=True)
    with tempfile.TemporaryDirectory() as out:
        for name in ("fresh", *["nothing changed"] * 3):
            print(f"400 photos, {name}: {coloc('run', SHARED / 'imagenet/images', '--out', out)}")


if __name__ == "__main__":
    main()
