"""Builds the image on COLOC_BASE, and runs the commands of docs/clusters.md."""

import os
import shutil
import subprocess
import uuid
from pathlib import Path

import numpy as np
import pytest

from coloc_dist.boxes import iou
from tests.scenes import SIFT_OPTIONS, boxes_in, corners, film

COMPOSE_FILE = Path(__file__).parents[1] / "docker-compose.yml"
OPEN_PORTS = """
import psutil
listening = [it.laddr for it in psutil.net_connections() if it.status == "LISTEN"]
print([it.port for it in listening if not it.ip.startswith("127.")])
"""


@pytest.fixture
def compose(tmp_path):
    if not (shutil.which("docker") and "COLOC_BASE" in os.environ):
        pytest.skip("needs Docker, and COLOC_BASE to name an image such as python:3.12-slim")
    name = f"coloc-test-{uuid.uuid4().hex[:8]}"
    tool = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    environment = os.environ | {
        "PWD": str(tmp_path),
        "COLOC_IMAGE": name,
        "COLOC_USER": f"{os.getuid()}:{os.getgid()}",
        "COLOC_DASHBOARD_PORT": "0",
    }

    def compose(*arguments):
        command = [*tool, "--file", COMPOSE_FILE, "--project-name", name, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    yield compose
    compose("down", "--volumes", "--timeout", "1")
    subprocess.run(["docker", "image", "rm", name], capture_output=True)


def test_a_video_is_boxed_and_only_the_dashboard_is_open(compose, tmp_path):
    truth = film(tmp_path / "ladybird/a.mp4", shots=2)
    compose("up", "--build", "--detach", "--scale", "worker=1")
    options = ["--out", "run", "--scheduler", "tcp://scheduler:8786", *SIFT_OPTIONS]
    compose("run", "--rm", "-T", "coloc", "run", "ladybird", *options)
    rows = [row for row in boxes_in(tmp_path / "run").to_pylist() if row["rank"] == 0]
    overlaps = [iou(np.array([corners(it)]), np.array([truth[it["frame"]]])) for it in rows]
    assert len(rows) >= 4 and np.median(overlaps) > 0.5
    assert compose("exec", "-T", "scheduler", "python", "-c", OPEN_PORTS).strip() == "[8787]"
