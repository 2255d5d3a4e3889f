"""The cost of finding, listing and decoding inputs, on generated files, in CPU time."""

import io
import pickle
import tarfile
import tempfile
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from PIL import Image

from coloc_dist.io import ClassSource, decode, find_classes, fingerprint, list_items, split

rng = np.random.default_rng(0)


@contextmanager
def timed(what, count=1):
    start = time.process_time()
    yield
    print(f"{what:<64}{1000 * (time.process_time() - start) / count:10.3f} ms")


def scene(width, height):
    coarse = rng.integers(0, 256, (height // 16, width // 16, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height))


def jpeg(width, height):
    buffer = io.BytesIO()
    scene(width, height).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def write_archive(path, count, content):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for number in range(count):
                archive.writestr(f"{number}.JPEG", content)
        return
    with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as tar:
        for number in range(count):
            info = tarfile.TarInfo(f"{number}.JPEG")
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))


def write_video(path, length, width, height):
    wide = np.asarray(scene(width + 2 * length, height))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, options={"preset": "veryfast", "g": "50"})
        stream.width, stream.height = width, height
        for number in range(length):
            pixels = np.ascontiguousarray(wide[:, 2 * number : 2 * number + width])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def read_all(path, side):
    for item in list_items(ClassSource.of("any", [path])):
        fingerprint(item)
        for span in split(item, 10, 8):
            for _ in decode(span, side):
                pass


def main(folder):
    tiny = jpeg(32, 32)
    write_archive(folder / "warm.tar", 1, tiny)
    read_all(folder / "warm.tar", 32)
    for suffix in (".tar", ".tgz", ".zip"):
        for count in (1000, 10_000):
            path = folder / f"{count}{suffix}"
            write_archive(path, count, tiny)
            with timed(f"list, hash and decode 32 x 32, each of {count} in a {suffix}", count):
                read_all(path, 320)

    (folder / "classes").mkdir()
    for number in range(3624):
        write_archive(folder / "classes" / f"n{number:08}.tar", 1, tiny)
    with timed("find the classes of 3,624 archives"):
        find_classes([folder / "classes"])

    for count in (1000, 100_000, 1_000_000):
        rows = (f"n{row % 3624:08}/{row}.JPEG,n{row % 3624:08}\n" for row in range(count))
        (folder / "manifest.csv").write_text("path,label\n" + "".join(rows))
        with timed(f"find the classes of a manifest of {count:,} rows"):
            classes = find_classes([folder / "manifest.csv"])
    print(f"  which pickle to {len(pickle.dumps(classes)) / 1e6:.1f} MB")

    for width, height in ((500, 375), (8688, 5792)):
        (folder / "photo.jpg").write_bytes(jpeg(width, height))
        (item,) = list_items(ClassSource.of("any", [folder / "photo.jpg"]))
        for side in (None, 320):
            with timed(f"decode a {width} x {height} JPEG to side {side}"):
                list(decode(split(item, 1, 1)[0], side))

    write_video(folder / "clip.mp4", 400, 1280, 720)
    with av.open(str(folder / "clip.mp4")) as video, timed("720p H.264, a frame: PyAV alone", 400):
        video.streams.video[0].thread_count = 1
        for _ in video.decode(video=0):
            pass
    (item,) = list_items(ClassSource.of("any", [folder / "clip.mp4"]))
    with timed("  split", 400):
        (whole,) = split(item, 10, 40)
    with timed("  cuts and every 10th picture, in one span", 400):
        list(decode(whole, 320))
    with timed("  the same in five spans", 400):
        for span in split(item, 10, 8):
            list(decode(span, 320))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
