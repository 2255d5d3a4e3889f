"""The deployment examples, as far as one machine without a container engine can try them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.scenes import boxes_in, draw

ROOT = Path(__file__).parents[1]

# Starts the job script, with one worker in place of a node's eight, and names the job by its group.
SBATCH = """#!/bin/sh
local='--nworkers 1 --host 127.0.0.1 --dashboard-address 127.0.0.1:0'
sed "s/--nworkers [0-9]*/$local/" "$1" > job.sh
setsid bash job.sh > job.log 2>&1 &
echo "Submitted batch job $!"
"""
SCANCEL = '#!/bin/bash\nkill -9 -- "-$1"\n'


def test_the_slurm_example_runs_its_job_script(tmp_path):
    pytest.importorskip("dask_jobqueue")
    if sys.platform != "linux":
        pytest.skip("needs setsid")
    for name, script in (("sbatch", SBATCH), ("scancel", SCANCEL)):
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    truth = draw(tmp_path, "fish", 3)
    options = "fish out --queue batch --jobs 1 --host 127.0.0.1 --recipe sift"
    subprocess.run(
        [sys.executable, ROOT / "deploy/slurm.py", *options.split()],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        check=True,
        timeout=300,
    )
    assert set(boxes_in(tmp_path / "out")["path"].to_pylist()) == set(truth)
    assert "tls://127.0.0.1" in (tmp_path / "job.sh").read_text()


@pytest.mark.parametrize(
    ("file", "expected"), [("docker-compose.yml", "8787"), ("deploy/publish-scheduler.yml", "8786")]
)
def test_compose_publishes_on_loopback_and_the_scheduler_only_on_request(file, expected):
    services = yaml.safe_load((ROOT / file).read_text())["services"]
    [port] = [port for service in services.values() for port in service.get("ports", [])]
    assert port.startswith("127.0.0.1:") and port.endswith(f":{expected}")


def test_the_kubernetes_service_reaches_its_scheduler():
    cluster = yaml.safe_load((ROOT / "deploy/kubernetes.yaml").read_text())
    scheduler = cluster["spec"]["scheduler"]
    [container] = scheduler["spec"]["containers"]
    service = scheduler["service"]
    assert {it["targetPort"] for it in service["ports"]} == {
        it["name"] for it in container["ports"]
    }
    assert service["selector"]["dask.org/cluster-name"] == cluster["metadata"]["name"]
    assert service["type"] == "ClusterIP"
