"""Each fault ends, by itself or after the same command again, in an undisturbed run's boxes."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from coloc_dist import ColocError, Run, colocalize
from coloc_dist.cluster.tasks import DaskWorkers
from coloc_dist.stages import images, solve
from tests.scenes import SIFT_OPTIONS, boxes_in, coloc, command, draw, film

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def started(arguments):
    # A shell's background job ignores Ctrl-C, and would pass that on.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, before)
    with process:
        try:
            yield process
        finally:
            process.kill()


def shards_in(out):
    return list(out.glob("features/*/*.zarr"))


def exit_once(function, marker):
    """A task that kills its worker the first time that it runs."""

    def task(*args, **kwargs):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return function(*args, **kwargs)
        os._exit(9)

    return task


@pytest.mark.parametrize(("stage", "call"), [("_extract", 3), ("_multiply", 14)])
def test_a_worker_dies(run, photos, tmp_path, monkeypatch, stage, call):
    monkeypatch.setattr(images, "BLOCK_IMAGES", 6)
    monkeypatch.setattr(solve, "BLOCKS_A_TASK", 1)
    expected = run(photos / "fish", tmp_path / "calm").boxes
    submit, calls = DaskWorkers.submit, []

    def sabotaged(self, function, *args, **kwargs):
        calls.append(getattr(function, "__name__", ""))
        if calls[-1] == stage and calls.count(stage) == call:
            function = exit_once(function, tmp_path / "died")
        return submit(self, function, *args, **kwargs)

    monkeypatch.setattr(DaskWorkers, "submit", sabotaged)
    assert run(photos / "fish").boxes == expected
    assert (tmp_path / "died").exists()


def test_the_whole_run_is_killed_at_random_moments(photos, undisturbed, tmp_path):
    arguments = ["run", photos, "--out", tmp_path, "--workers", 1, *SIFT_OPTIONS]
    rng = random.Random(0)
    for _ in range(3):
        before = len(shards_in(tmp_path))
        with started(command(*arguments)) as process:
            wait_until(lambda n=before: len(shards_in(tmp_path)) > n or process.poll() is not None)
            time.sleep(rng.uniform(0, 0.1))
            workers = psutil.Process(process.pid).children() if process.poll() is None else []
        wait_until(lambda left=workers: not any(map(is_alive, left)))
    assert coloc(*arguments).returncode == 0
    assert boxes_in(tmp_path) == undisturbed


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_ctrl_c(run, photos, undisturbed, tmp_path):
    with started(command("run", photos, "--out", tmp_path, *SIFT_OPTIONS)) as process:
        wait_until(lambda: shards_in(tmp_path))
        process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "same command again" in message and "Traceback" not in message
    assert "running" not in {record.state for record in Run.open(tmp_path).records()}
    run(photos, tmp_path)
    assert boxes_in(tmp_path) == undisturbed


def test_the_scheduler_dies(run, photos, undisturbed, tmp_path, monkeypatch):
    serve = (
        "import sys, time; from coloc_dist.cluster.clients import embedded\n"
        "with embedded(1, False) as client:\n"
        "    print(client.security.tls_client_key, file=sys.stderr)\n"
        "    print(client.scheduler.address, file=sys.stderr, flush=True); time.sleep(600)"
    )
    with started([sys.executable, "-c", serve]) as scheduler:
        key = scheduler.stderr.readline().strip()
        for field in ("CA_FILE", "CLIENT__CERT", "CLIENT__KEY"):
            monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{field}", key)
        options = ["--scheduler", scheduler.stderr.readline().strip(), *SIFT_OPTIONS]
        with started(command("run", photos, "--out", tmp_path, *options)) as process:
            wait_until(lambda: shards_in(tmp_path))
            scheduler.kill()
            message = process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert "Lost the Dask cluster" in message and "Traceback" not in message
    run(photos, tmp_path)
    assert boxes_in(tmp_path) == undisturbed


def test_the_disk_fills_up(run, photos, undisturbed, tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=80k", "tmpfs", tmp_path]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        full = coloc("run", photos, "--out", tmp_path / "out", *SIFT_OPTIONS)
        assert full.returncode == 1
        assert "The disk is full" in full.stderr and "Traceback" not in full.stderr
        subprocess.run(["mount", "-o", "remount,size=64m", tmp_path], check=True)
        run(photos)
        assert boxes_in(tmp_path / "out") == undisturbed
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize(
    ("pattern", "harm"),
    [
        ("*.zarr/*/c/0", os.remove),
        ("*.zarr/*/c/0", lambda path: os.truncate(path, path.stat().st_size // 2)),
        ("*.zarr/*/zarr.json", lambda path: os.truncate(path, 0)),
        ("*.json", lambda path: os.truncate(path, 5)),
        ("*.zarr", shutil.rmtree),
    ],
)
def test_damaged_features_are_extracted_again(run, photos, undisturbed, tmp_path, pattern, harm):
    run(photos, frame_step=5)
    found = sorted(tmp_path.glob(f"out/features/*/{pattern}"))
    for path in found[1:]:
        harm(path)
    assert run(photos).extracted > 0
    assert boxes_in(tmp_path / "out") == undisturbed


def test_a_lost_table_is_published_again(run, photos, undisturbed, tmp_path):
    run(photos)
    first, second, _ = (tmp_path / "out/boxes.parquet").iterdir()
    first.unlink()
    os.truncate(second, 100)
    with pytest.raises(ColocError, match="Run that class again"):
        Run.open(tmp_path / "out").table("boxes")
    os.truncate(next((tmp_path / "out/classes").iterdir()), 0)
    assert run(photos).extracted == 0
    assert boxes_in(tmp_path / "out") == undisturbed


def test_a_table_damaged_inside_is_named_and_mended(run, photos, undisturbed, tmp_path):
    run(photos)
    table = next((tmp_path / "out/boxes.parquet").iterdir())
    with table.open("r+b") as file:
        file.seek(60)
        file.write(bytes(100))
    with pytest.raises(ColocError, match=f"{table.name}.*Run that class again"):
        Run.open(tmp_path / "out").table("boxes")
    assert coloc("run", photos, "--out", tmp_path / "out", *SIFT_OPTIONS).returncode == 0
    assert boxes_in(tmp_path / "out") == undisturbed


@pytest.mark.parametrize("pattern", ["index-*", "extract-*", "fit-*", "propose-*z", "*/*/*/c/0"])
def test_damaged_stage_files_are_made_again(run, photos, undisturbed, tmp_path, pattern):
    run(photos, similarity=0)
    found = list(tmp_path.glob(f"out/stages/*/{pattern}"))
    assert found
    for path in found:
        os.truncate(path, path.stat().st_size // 2)
    assert run(photos).extracted == 0
    assert boxes_in(tmp_path / "out") == undisturbed


CRASH = """
import os
from PIL.ImageFile import ImageFile
load = ImageFile.load
ImageFile.load = lambda image: os.abort() if image.size == (77, 77) else load(image)
"""


def test_a_crashing_decoder_costs_one_file(run, tmp_path):
    draw(tmp_path / "in", "fish", 6)
    draw(tmp_path / "in", "house", 4)
    expected = run(tmp_path / "in", tmp_path / "calm").boxes
    [poison] = draw(tmp_path / "in", "fish", 1, seed=1, size=(77, 77))
    (tmp_path / "sitecustomize.py").write_text(CRASH)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = coloc("run", tmp_path / "in", "--out", tmp_path / "out", *SIFT_OPTIONS, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    assert boxes_in(tmp_path / "out") == expected
    assert Run.open(tmp_path / "out").table("skipped").to_pylist() == [
        {"label": "fish", "path": poison, "reason": "it crashes the decoder"}
    ]


def test_a_crashing_file_of_another_class_is_left_out(tmp_path, backbone):
    draw(tmp_path / "in", "fish", 2)
    draw(tmp_path / "in", "house", 1)
    draw(tmp_path / "in", "house", 1, seed=1, size=(77, 77))
    (tmp_path / "sitecustomize.py").write_text(CRASH)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    options = ["--only", "fish", "--preset", "fast", "--workers", "1"]
    done = coloc("run", tmp_path / "in", "--out", tmp_path / "out", *options, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Boxed 2 images" in done.stdout


def test_a_worker_that_cannot_start_ends_the_run(photos, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "no number")
    with pytest.raises(ColocError, match="The workers do not start"):
        colocalize(photos, workers=1, recipe="sift")


def test_a_failing_class_spares_the_others(run, tmp_path):
    draw(tmp_path / "in", "fish", 3)
    film(tmp_path / "in/clips/a.mp4", shots=1)
    result = run(tmp_path / "in", temporal_similarity=lambda a, b: 1 / 0)
    assert result.failed == {"clips": "ZeroDivisionError: division by zero"}
    assert set(result.boxes["label"].to_pylist()) == {"fish"}
    status = coloc("status", tmp_path / "out").stdout
    assert "clips  failed   ZeroDivisionError" in status and "1 done, 1 failed" in status
