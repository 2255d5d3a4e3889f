"""Each kind of job, through the command line and through Python, on inputs made here.

python -m benchmarks.features [CASE...]
"""

import argparse
import itertools
import logging
import os
import shutil
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import av
import cv2
import fsspec

from benchmarks.measure import SHARED, coloc, measure
from benchmarks.rehearsal import write_imagenet
from benchmarks.scaling import write_crops

S3_LATENCY = 0.03  # seconds added to each request, as a distant store would


def photos(data: Path, count: int) -> list[Path]:
    return sorted((data / "raccoon" / "images").iterdir())[:count]


def ten_images(data: Path, folder: Path) -> dict:
    for path in photos(data, 10):
        shutil.copy(path, folder)
    return {}


def forty_images(data: Path, folder: Path) -> dict:
    for path in photos(data, 40):
        shutil.copy(path, folder)
    return {}


def forty_at_12_megapixels(data: Path, folder: Path) -> dict:
    for path in photos(data, 40):
        cv2.imwrite(str(folder / f"{path.stem}.jpg"), cv2.resize(cv2.imread(path), (4000, 3000)))
    return {}


def forty_in_a_tar_gz(data: Path, folder: Path) -> dict:
    with tarfile.open(folder / "raccoon.tar.gz", "w:gz") as archive:
        for path in photos(data, 40):
            archive.add(path, path.name)
    return {}


def four_hundred(data: Path, folder: Path) -> dict:
    write_crops(data / "voc2007" / "JPEGImages", folder / "class", 400)
    return {}


def four_hundred_on_s3(data: Path, folder: Path) -> dict:
    return four_hundred(data, folder)


def a_minute_of_1080p(data: Path, folder: Path) -> dict:
    with av.open(str(data / "video-files" / "bikes.mp4")) as clip:
        frames = [frame.reformat(1920, 1080) for frame in clip.decode(video=0)]
    with av.open(str(folder / "long.mp4"), "w") as video:
        stream = video.add_stream("libx264", 25, {"preset": "superfast"}, width=1920, height=1080)
        for number, frame in enumerate(itertools.islice(itertools.cycle(frames), 1500)):
            frame.pts, frame.time_base, frame.pict_type = number, 1 / stream.average_rate, 0
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return {}


def ten_minutes_of_1080p(data: Path, folder: Path) -> dict:
    a_minute_of_1080p(data, folder)
    minute = (folder / "long.mp4").rename(folder.parent / "minute.mp4")
    with av.open(str(folder / "long.mp4"), "w") as video:
        for repeat in range(10):
            with av.open(str(minute)) as clip:
                [source] = clip.streams
                stream = video.streams[0] if repeat else video.add_stream_from_template(source)
                for packet in clip.demux():
                    if packet.size:
                        packet.pts += repeat * source.duration
                        packet.dts += repeat * source.duration
                        packet.stream = stream
                        video.mux(packet)
    return {}


def one_class_of_5000(data: Path, folder: Path) -> dict:
    write_crops(data / "voc2007" / "JPEGImages", folder / "class", 5000)
    return {}


def a_thousand_classes_of_three(data: Path, folder: Path) -> dict:
    write_imagenet(folder / "made", {f"n{number:08d}": 3 for number in range(1000)})
    for archive in (folder / "made" / "images").iterdir():
        archive.rename(folder / archive.name)
    shutil.rmtree(folder / "made")
    return {"recipe": "sift"}


CASES = [
    ten_images,
    forty_images,
    forty_at_12_megapixels,
    forty_in_a_tar_gz,
    four_hundred,
    four_hundred_on_s3,
    a_minute_of_1080p,
    ten_minutes_of_1080p,
    one_class_of_5000,
    a_thousand_classes_of_three,
]


@contextmanager
def place(folder: Path, on_s3: bool) -> Iterator[str]:
    """The folder itself, or its copy on an S3 server on loopback."""
    if not on_s3:
        yield str(folder)
        return
    from moto.server import DomainDispatcherApplication, ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_EC2_METADATA_DISABLED="true",
    )
    s3 = fsspec.filesystem("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    s3.call_s3("create_bucket", Bucket="bench")
    s3.put(str(folder / "in"), "bench/in", recursive=True)
    answer = DomainDispatcherApplication.__call__

    def answer_late(*request: object) -> object:
        time.sleep(S3_LATENCY)
        return answer(*request)

    with mock.patch.object(DomainDispatcherApplication, "__call__", answer_late):
        yield "s3://bench"
    server.stop()


def main() -> None:
    cases = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(cases))
    parser.add_argument("--data", type=Path, default=SHARED)
    options = parser.parse_args()
    for name in options.cases or cases:
        with tempfile.TemporaryDirectory() as scratch:
            (Path(scratch) / "in").mkdir()
            settings = cases[name](options.data, Path(scratch) / "in")
            flags = [f"--{key}={value}" for key, value in settings.items()]
            with place(Path(scratch), on_s3=name.endswith("s3")) as root:
                command = ["run", f"{root}/in", "--out", f"{root}/a", *flags]
                print(f"{name}, command line: {coloc(*command)}")
                print(f"{name}, again: {coloc(*command)}")
                call = f"colocalize('{root}/in', '{root}/b', **{settings})"
                code = f"from coloc_dist import colocalize; {call}"
                print(f"{name}, Python: {measure('-c', code)}", flush=True)


if __name__ == "__main__":
    main()
