import errno
import io
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from coloc_dist.errors import ColocError, Unreadable
from coloc_dist.io import (
    ClassSource,
    decode,
    exists,
    find_classes,
    fingerprint,
    list_items,
    prefetch,
    split,
    storage,
)


@pytest.fixture(scope="module")
def bucket(s3):
    s3.call_s3("create_bucket", Bucket="sources")
    return s3


def pictures_of(item):
    fingerprint(item)
    return [picture for span in split(item, 10, 2) for picture in decode(span, 32)]


@pytest.mark.parametrize("whole_bytes", [0, 1 << 20])
def test_a_bucket_reads_like_a_disk(make, tmp_path, bucket, monkeypatch, whole_bytes):
    monkeypatch.setattr(storage, "WHOLE_BYTES", whole_bytes)
    files = {
        "cat/a [1]::b.png": make.png(),
        "cat/deep/clip.mp4": make.video(tmp_path / "clip.mp4", make.footage(45)).read_bytes(),
        "dog.tar": make.tar({"1.png": make.png(1), "2.png": make.png(2)}),
        "lists/all.csv": b"path,label\n../dog.tar/2.png,fox\n",
    }
    make.files(tmp_path / "set", files)
    for name, content in {**files, "cat/": b""}.items():
        bucket.call_s3("put_object", Bucket="sources", Key=f"set/{name}", Body=content)

    def contents(base):
        return [
            (found.label, item.path.removeprefix(base), picture.frame, picture.pixels.tobytes())
            for found in find_classes([f"{base}/", f"{base}/lists/all.csv"])
            for item in list_items(found)
            for picture in pictures_of(item)
        ]

    local = contents(f"{tmp_path}/set")
    assert len(local) == 9
    assert contents("s3://sources/set") == local


def test_changed_and_missing_objects(make, bucket):
    source = ClassSource.of("any", ["s3://sources/one.tar"])
    assert not exists(source.probe)
    with pytest.raises(Unreadable, match="no such file"):
        pictures_of(list_items(source)[0])
    seen = set()
    for seed in range(2):
        bucket.pipe_file("sources/one.tar", make.tar({"1.png": make.png(seed)}))
        (item,) = list_items(source)
        seen |= {item.stamp, fingerprint(item)}
    assert len(seen) == 4


def test_remote_images_are_fetched_together_once_each_and_fail_alone(make, bucket, monkeypatch):
    for seed in (0, 2):
        bucket.pipe_file(f"sources/ahead/{seed}.png", make.png(seed))
    items = list_items(ClassSource.of("any", [f"s3://sources/ahead/{i}.png" for i in range(3)]))
    expected = [fingerprint(items[0]), "no such file", fingerprint(items[2])]
    together, opened, open_file = threading.Barrier(3, timeout=60), [], storage.open_file

    def open_together(path):
        opened.append(path)
        together.wait()
        return open_file(path)

    monkeypatch.setattr(storage, "open_file", open_together)
    found = []
    for item, fetched in zip(items, prefetch([item.path for item in items]), strict=True):
        try:
            found.append(fingerprint(item, fetched))
        except Unreadable as error:
            found.append(str(error))
    assert found == expected
    assert sorted(opened) == [item.path for item in items]


def test_a_busy_web_server_is_not_a_missing_file(make, tmp_path):
    pytest.importorskip("aiohttp")

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            return self.send_error(503) if "busy" in self.path else super().send_head()

    handler = partial(Handler, directory=make.files(tmp_path, ["1.png"]))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def read(name):
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            return pictures_of(list_items(ClassSource.of("any", [url]))[0])

        try:
            assert read("1.png?size=large")[0].width == 12
            with pytest.raises(Unreadable, match="404"):
                read("gone.png")
            with pytest.raises(storage.StorageFault, match="503"):
                read("busy.png")
        finally:
            server.shutdown()


def test_an_unknown_scheme_is_named():
    with pytest.raises(ColocError, match="nosuch"):
        find_classes(["nosuch://bucket/photos"])


@pytest.mark.parametrize("name", ["a.png", "a.mp4", "a.tar", "a.tar.gz", "a.zip"])
def test_a_failing_disk_is_never_blamed_on_the_file(make, tmp_path, monkeypatch, name):
    clip = make.video(tmp_path / "clip.mp4", make.footage(45)).read_bytes()
    members = {"1.png": make.png(), "2.mp4": clip}
    files = {"a.png": make.png(), "a.mp4": clip, "a.zip": make.zip(members)}
    data = (files | {"a.tar": make.tar(members), "a.tar.gz": make.tar(members, "gz")})[name]

    class Failing(io.FileIO):
        reads_left = 0

        def read(self, count):
            Failing.reads_left -= 1
            if Failing.reads_left == -1:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(count)

    monkeypatch.setattr(storage, "open", Failing, raising=False)
    for good_reads in range(200):  # each read fails in turn, once
        path = make.files(tmp_path / str(good_reads), {name: data}) / name
        Failing.reads_left = good_reads
        try:
            found = [pictures_of(item) for item in list_items(ClassSource.of("any", [path]))]
        except storage.StorageFault:
            continue
        break
    assert good_reads > 0
    assert Failing.reads_left >= 0, "a failed read went unnoticed"
    assert all(found)
