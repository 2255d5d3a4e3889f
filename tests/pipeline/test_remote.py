"""Clusters without a shared disk, and clusters behind TLS."""

import os
import shutil
import subprocess

import pytest
from distributed import LocalCluster, Security

from coloc_dist import Run
from tests.scenes import SIFT_OPTIONS, boxes_in, coloc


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
