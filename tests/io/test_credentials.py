import base64
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from coloc_dist.errors import Changed, ColocError, Unreachable
from coloc_dist.io import (
    ClassSource,
    decode,
    files_of,
    find_classes,
    fingerprint,
    forget_archives,
    list_items,
    public,
    split,
    storage,
)

SECRET = "S3cr3t/a+b//c.zip/"
QUERY = f"?token={SECRET}"
SIGNED = [
    "https://me:{s}@h/{name}",
    "https://me:a/{s}@x@h/{name}",
    "https://{s}@h/{name}",
    "https://h/{name}?AWSAccessKeyId=A{s}&Signature={s}%3D&Expires={t}",
    "https://h/{name}?X-Amz-Credential={s}&X-Amz-Date={t}&X-Amz-Expires=9&X-Amz-Signature={s}",
    "https://h/{name}?GoogleAccessId={s}&Expires={t}&Signature={s}",
    "https://h/{name}?x-goog-signature={s}&x-goog-date={t}",
    "https://h/{name}?sp=r&st={t}&se={t}&spr=https&sv=2022-11-02&sr=b&skoid={s}&sig={s}",
    "https://h/{name}?Policy={s}&Signature={s}&Key-Pair-Id={s}",
    "https://h/{name}?key={s}&api_key={s}&exp={t}",
    "https://h/{name}#access_token={s}",
]


@pytest.mark.parametrize("name", ["a.jpg", "image"])
@pytest.mark.parametrize("url", SIGNED)
def test_a_public_name_outlasts_its_credentials(url, name):
    for secret, time in [("abc", 1700000000), ("Zx9" * 12, 1800000000)]:
        assert public(url.format(name=name, s=secret, t=time)) == f"https://h/{name}"


@pytest.mark.parametrize(
    "path",
    [
        "/data/me:x@y/a.jpg?token=1",
        "s3://bucket/me@home/what? #1.jpg",
        "abfs://container@account.dfs.core.windows.net/a.jpg",
        "http://[::1]:80/a@2x.jpg",
        "https://h:8080/a@2x.jpg?size=large&w=640&flag#2",
        "https://h/get?key=cats/1.jpg",
    ],
)
def test_a_path_without_credentials_is_its_own_public_name(path):
    assert public(path) == path


@pytest.mark.parametrize(
    "url", ["image?id={}&sig=x", "a.jpg?id={}", "get?x={}", "get?{}", "get?key={}.jpg"]
)
def test_long_values_are_told_apart_but_not_shown(url):
    names = {public("https://h/" + url.format(value)) for value in ("5", "6", "a" * 30, "b" * 30)}
    assert len(names) == 4
    assert all(public(name) == name and "aaaa" not in name for name in names)
    assert public("https://h/a.jpg?unknown=" + "a" * 30) == "https://h/a.jpg"


@pytest.fixture
def server():
    """Serves `server.files`, with no ETag or time, for a token or a password."""
    pytest.importorskip("aiohttp")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:].partition("?")[0]
            login = "Basic " + base64.b64encode(b"me:S3cr3t@").decode()
            data = files.get(self.path[1:]) or files.get(name)
            if QUERY not in self.path and self.headers["Authorization"] != login:
                return self.send_error(403)
            if data is None:
                return self.send_error(503 if "busy" in name else 404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            return self.wfile.write(data * (self.command == "GET"))

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        files = server.files = {}
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def pictures_of(item):
    content = fingerprint(item)
    return [picture for span in split(item, 10, 2) for picture in decode(span, 32, content)]


@pytest.mark.parametrize("form", ["http://{}/{}" + QUERY, "http://me:S3cr3t%40@{}/{}"])
def test_credentials_change_nothing_but_the_access(make, tmp_path, server, form):
    server.files |= {
        "a.mp4": make.video(tmp_path / "a.mp4", make.footage(12)).read_bytes(),
        "pets.zip": make.zip({"cat/1?#.png": make.png(), "dog.tar": make.tar({"2": make.png()})}),
        "x/list.csv": b"path,label\n1.png,fox\n../pets.zip/dog.tar/2,fox\n",
        "x/1.png": make.png(),
    }
    urls = [form.format(server.host, name) for name in ("a.mp4", "pets.zip", "x/list.csv")]
    found = [
        (source.label, public(item.path).split("/", 3)[3], item.stamp, len(pictures_of(item)))
        for source in find_classes(urls)
        for item in list_items(source)
    ]
    assert found == [
        ("a", "a.mp4", "", 2),
        ("cat", "pets.zip/cat/1%3F%23.png", "", 1),
        ("dog", "pets.zip/dog.tar/2", "", 1),
        ("fox", "pets.zip/dog.tar/2", "", 1),
        ("fox", "x/1.png", "", 1),
    ]
    (frames,) = list_items(find_classes(urls[1:2], frame_folders=True)[0])[:1]
    assert [(name, file.read()) for name, file in files_of(frames)] == [
        ("/1%3F%23.png", make.png())
    ]


@pytest.mark.parametrize("name", ["gone.jpg", "busy.jpg", "bad.csv", "bad.zip", "bad.xlsx"])
@pytest.mark.parametrize("form", ["http://{}/{}" + QUERY, "http://me:S3cr3t%40@{}/{}"])
def test_no_message_holds_a_credential(server, form, name):
    server.files |= {"bad.csv": b"path,label\n", "bad.zip": b"PK\3\4", "bad.xlsx": b"x"}
    with pytest.raises(ColocError, match=name) as error:
        find_classes([form.format(server.host, name)])
    assert "S3cr3t" not in "".join(traceback.format_exception(error.value))


def test_files_that_only_a_token_names_stay_apart(make, server):
    names = [f"{name}{QUERY}{n}" for name in ("get", "a.png") for n in range(2)]
    server.files |= {names[0]: make.png(0), names[1]: make.png(1), "a.png": make.png(2)}
    items = list_items(ClassSource.of("any", [f"http://{server.host}/{name}" for name in names]))
    assert (
        len(items) == len({public(i.path) for i in items}) == len({*map(fingerprint, items)}) == 3
    )


def test_a_server_without_stamps_is_asked_again(make, tmp_path, server):
    def serve(cuts):
        clip = make.video(tmp_path / "a.mp4", make.footage(12, cuts)).read_bytes()
        server.files |= {"a.mp4": clip, "a.tar": make.tar({"1.png": make.png(len(cuts))})}

    serve([])
    urls = [f"http://{server.host}/{name}{QUERY}" for name in server.files]
    items = list_items(ClassSource.of("any", urls))
    hashed = [(split(item, 10, 9)[0], fingerprint(item)) for item in items]
    serve([5])
    forget_archives()
    for span, content in hashed:
        with pytest.raises(Changed):
            list(decode(span, 32, content))


def test_a_link_that_expires_part_way_is_unreachable(make, server, monkeypatch):
    monkeypatch.setattr(storage, "WHOLE_BYTES", 0)
    server.files["a.png"] = make.png()
    blob = storage.open_file(f"http://{server.host}/a.png{QUERY}")
    server.files.clear()
    with pytest.raises(Unreachable, match="404"):
        blob.read(0, 1)
