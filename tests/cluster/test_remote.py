"""Clusters without a shared disk, and clusters behind TLS."""

import gzip
import os
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from distributed import LocalCluster, Security

from coloc_dist import ColocError, Run, export, read_truth, report
from tests.scenes import SIFT_OPTIONS, boxes_in, coloc, draw, film


def test_sources_and_results_on_s3(s3, photos, undisturbed, tmp_path):
    s3.call_s3("create_bucket", Bucket="study")
    s3.put(str(photos), "study/photos", recursive=True)
    arguments = ["run", "s3://study/photos", "--out", "s3://study/run", *SIFT_OPTIONS]
    done = coloc(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    boxes = Run.open("s3://study/run").table("boxes")
    assert boxes["path"][0].as_py() == "s3://study/photos/fish/0-000.png"
    assert boxes.drop("path") == undisturbed.drop("path")
    assert "48 images in 3 classes" in coloc(*arguments).stdout
    again = coloc(*arguments, "--similarity", 0, "--drop-features")
    assert "48 images in 3 classes" in again.stdout and "(0 newly extracted)" in again.stdout


@pytest.mark.parametrize("link", ["http://{}?X-Amz-Signature=SECRET", "http://me:SECRET@{}"])
def test_credentials_open_the_files_and_are_stored_nowhere(run, tmp_path, link):
    pytest.importorskip("aiohttp")

    class Guarded(SimpleHTTPRequestHandler):
        def send_head(self):
            if "SECRET" in self.path or self.headers["Authorization"] == "Basic bWU6U0VDUkVU":
                return super().send_head()
            return self.send_error(403)

        def log_message(self, *_):
            pass

    draw(tmp_path, "fish", 3)
    film(tmp_path / "fish/clip.mp4", shots=1)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Guarded, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        names = ["0-000.png", "0-001.png", "0-002.png", "clip.mp4", "missing.png"]
        host = f"127.0.0.1:{server.server_port}"
        places = [f"{host}/fish/{name}" for name in names]
        links = [link.format(place) for place in places]
        (tmp_path / "a.csv").write_text(f"path,label,x0,y0,x1,y1\n{links[0]},fish,1,1,30,30")
        result = run({"fish": links}, examples=link.format(f"{host}/a.csv"))
        (tmp_path / "b.csv").write_text("path,label\nb.png,fish")
        with pytest.raises(ColocError, match=f"^http://{host}/b.csv has no column"):
            read_truth(link.format(f"{host}/b.csv"))
        server.shutdown()
    assert set(result.boxes["path"].to_pylist()) == {f"http://{place}" for place in places[:4]}
    assert (result.classes[0].examples, result.classes[0].skipped) == (1, 1)

    assert export(result.out, "coco", tmp_path / "out/set.json").images == 6
    report(result.out)
    for file in filter(Path.is_file, (tmp_path / "out").rglob("*")):
        read = {".parquet": lambda it: str(pq.read_table(it).to_pylist()).encode(), ".gz": gunzip}
        assert b"SECRET" not in bytes(file) + read.get(file.suffix, Path.read_bytes)(file)


def gunzip(file):
    return gzip.decompress(file.read_bytes())


def test_dasks_tls_settings_pass_through(photos, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    key, cert = str(tmp_path / "key.pem"), str(tmp_path / "cert.pem")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=dask"
    subprocess.run([*make.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    files = {
        f"tls_{role}_{kind}": path
        for role in ("client", "scheduler", "worker")
        for kind, path in (("key", key), ("cert", cert))
    }
    environment = os.environ | {
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": cert,
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": cert,
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": key,
    }
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tls://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        security=Security(tls_ca_file=cert, require_encryption=True, **files),
    ) as cluster:
        options = ["--scheduler", cluster.scheduler_address, *SIFT_OPTIONS]
        done = coloc("run", photos / "house", "--out", tmp_path / "out", *options, env=environment)
    assert done.returncode == 0, done.stderr
    assert len(set(boxes_in(tmp_path / "out")["path"].to_pylist())) == 12
