"""Reading truth, evaluating, exporting and reporting, at 1,000 and 100,000 rows.

python -m benchmarks.outputs [ROWS...]
"""

import hashlib
import io
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image

from coloc_dist import evaluate, read_truth
from coloc_dist.exports.export import export
from coloc_dist.reports.report import report
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Run
from coloc_dist.store.tables import CORNERS, SCHEMAS
from coloc_dist.text import text_table

CLASSES, CANDIDATES, SIDE = 5, 10, 32
# YOLO is left out to save a minute: like VOC, it is two files an image.
EXPORTS = {"csv": "boxes.csv", "coco": "boxes.json", "voc": "voc"}


def make_run(folder: Path, rows: int) -> Path:
    """Random boxes on tiny images, so that the time is the product's and not the codec's."""
    random = np.random.default_rng(0)
    run, count = Run.create(folder / "run", {}), rows // CLASSES
    for label in (f"class{number}" for number in range(CLASSES)):
        (folder / label).mkdir()
        paths = [str(folder / label / f"{number:06d}.jpg") for number in range(count)]
        hashes = []
        for path in paths:
            pixels = random.integers(0, 256, (SIDE // 4, SIDE // 4, 3), np.uint8)
            Image.fromarray(pixels).resize((SIDE, SIDE)).save(jpeg := io.BytesIO(), "JPEG")
            hashes.append(hashlib.sha256(jpeg.getvalue()).hexdigest()[:32])
            Path(path).write_bytes(jpeg.getvalue())
        shape = count, CANDIDATES
        corners = random.integers(0, SIDE // 2, (*shape, 4)) + np.array([0, 0, 1, 1]) * SIDE // 2
        image, order = np.indices(shape).reshape(2, -1)
        same = {"label": label, "width": SIDE, "height": SIDE, "present": True, "given": False}
        same |= {"rank": 0, "outsider": 0, "listed": True}
        same |= dict.fromkeys(["frame", "shot", "track", "mask", "outsider_alone"])
        table = pa.table(
            {name: pa.repeat(value, len(image)) for name, value in same.items()}
            | {"path": pa.array(paths).take(image), "fingerprint": pa.array(hashes).take(image)}
            | dict.fromkeys(["score", "prior"], random.random(len(image)))
            | dict(zip(CORNERS, corners.reshape(-1, 4).T, strict=True))
            | {"group": image, "order": order, "chosen": order == 0}
        )
        chosen = table.filter(table["chosen"])
        tables = {"boxes": chosen, "images": chosen, "candidates": table}
        tables = {name: part.select(SCHEMAS[name].names) for name, part in tables.items()}
        tables["skipped"] = SCHEMAS["skipped"].empty_table()
        run.publish(ClassRecord(label=label, state="done", images=count), tables, {})
    return folder / "run"


def measure(rows: int) -> dict[str, float]:
    """CPU seconds by step. The exports are read back as truth."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run = make_run(folder, rows)
        places = {name: folder / place for name, place in EXPORTS.items()}
        steps = {f"export {name}": partial(export, run, name, to) for name, to in places.items()}
        steps |= {f"read {name}": partial(read_truth, to) for name, to in places.items()}
        steps["read csv and evaluate"] = partial(evaluate, run, places["csv"])
        steps["report"] = steps["report again"] = partial(report, run)
        seconds = {}
        for name, step in steps.items():
            start = time.process_time()
            step()
            seconds[name] = time.process_time() - start
        return seconds


if __name__ == "__main__":
    sizes = [int(rows) for rows in sys.argv[1:]] or [1_000, 100_000]
    measure(CLASSES * 4)  # pays for the imports
    results = {rows: measure(rows) for rows in sizes}
    header = [f"{unit} at {rows:,}" for rows in sizes for unit in ("CPU s", "µs a row")]
    lines = [
        [step, *(x for rows, s in results.items() for x in (s[step], round(1e6 * s[step] / rows)))]
        for step in results[sizes[0]]
    ]
    print(text_table(["step", *header], lines))
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024:,} MB")
    print("A report makes at most 25,000 thumbnails, and reuses them the second time.")
