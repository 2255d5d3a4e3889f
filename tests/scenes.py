"""Drawn inputs for tests of whole runs."""

import subprocess
import sys

import av
import numpy as np
import pyarrow.parquet as pq
from PIL import Image

from coloc_dist.demo import OBJECTS, paste, scene, scenery

SIFT = {"recipe": "sift", "words": 64}
SIFT_OPTIONS = ["--recipe", "sift", "--words", "64"]


def draw(folder, label, count, seed=0, size=(128, 96)):
    """Write a class folder, and return each path's true box."""
    (folder / label).mkdir(parents=True, exist_ok=True)
    shape = label if label in OBJECTS else "ladybird"
    rng, truth = np.random.default_rng([seed, *label.encode()]), {}
    for number in range(count):
        image, box = scene(shape, rng, *size)
        path = folder / label / f"{seed}-{number:03d}.png"
        Image.fromarray(image).save(path)
        truth[str(path)] = box
    return truth


def draw_small(folder, label, count):
    """A class whose object is small enough, in images large enough, for `dino` to zoom in."""
    (folder / label).mkdir(parents=True)
    rng = np.random.default_rng(0)
    paths = [folder / label / f"{number}.png" for number in range(count)]
    for path in paths:
        x, y = rng.integers(20, 380, 2).tolist()
        behind = np.full((480, 640, 3), rng.integers(90, 200, 3), np.uint8)
        Image.fromarray(paste(behind, label, (x, y, x + 70, y + 60))).save(path)
    return paths


def film(path, shots, frames=30, seed=0, background=None):
    """A fixed camera on a passing ladybird, with a new scene each shot. Returns the boxes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng, boxes = np.random.default_rng(seed), []
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", 25, {"crf": "14"}, width=256, height=192)
        for _ in range(shots):
            behind = scenery(rng, 256, 192) if background is None else background
            for x in np.linspace(4, 190, frames).astype(int).tolist():
                boxes.append((x, 120, x + 60, 180))
                frame = av.VideoFrame.from_ndarray(paste(behind, "ladybird", boxes[-1]))
                video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return boxes


def corners(row):
    return [row[name] for name in ("x0", "y0", "x1", "y1")]


def boxes_in(out):
    """As the contract says that they open."""
    table = pq.read_table(out / "boxes.parquet")
    return table.sort_by([(name, "ascending") for name in ("label", "path", "frame", "rank")])


def command(*arguments):
    return [sys.executable, "-m", "coloc_dist", *map(str, arguments)]


def coloc(*arguments, **options):
    return subprocess.run(
        command(*arguments), capture_output=True, text=True, timeout=600, **options
    )
