"""The command line, on clusters of real processes."""

import re
import socket
import subprocess
import sys

import psutil
import pytest
import typer

from coloc_dist import Run
from coloc_dist.cli import app, main
from coloc_dist.cluster import checks, clients
from tests.scenes import SIFT_OPTIONS, boxes_in, coloc, draw


@pytest.fixture
def call(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["coloc", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code or 0, *capsys.readouterr()

    return call


@pytest.mark.parametrize("workers", [1, 3])
def test_the_number_of_workers_changes_nothing(photos, undisturbed, tmp_path, workers):
    done = coloc("run", photos, "--out", tmp_path, "--workers", workers, *SIFT_OPTIONS)
    assert done.returncode == 0, done.stderr
    assert "Boxed 48 images in 3 classes" in done.stdout
    assert str(tmp_path / "boxes.parquet") in done.stdout
    assert all(re.match(r"\d+/48 images", line) for line in done.stderr.splitlines())
    assert boxes_in(tmp_path) == undisturbed


def test_the_demo_finds_its_objects(tmp_path):
    done = coloc("demo", cwd=tmp_path)
    assert float(re.search(r"^mean +36 +([\d.]+)", done.stdout, re.MULTILINE)[1]) >= 85
    assert (tmp_path / "coloc-demo/run/report/index.html").exists()


def test_options_win_over_the_config_file(call, client, photos, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text('\ufeffrecipe = "sift"\r\nprior-weight = 2\r\nwords = 32\r\n', "utf-8")
    options = ["--config", config, "--words", 16, "--scheduler", client.scheduler.address]
    assert call("run", photos, "--out", tmp_path / "out", "--only", "house", *options)[0] == 0
    run = Run.open(tmp_path / "out")
    assert (run.settings["prior_weight"], run.settings["words"]) == (2, 16)
    assert run.labels() == ["house"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nowhere", "nowhere"),
        ("empty", "no images"),
        ("in --noise 1.5", "noise cannot be 1.5"),
        ("in --noise lots", "--noise"),
        ("in --preset slow", "no preset 'slow'"),
        ("in --colour red", "--colour"),
        ("in --only cat", "no class 'cat'"),
        ("in --workers 0", "1 or more"),
        ("in --workers 2 --scheduler tcp://127.0.0.1:{port}", "not both"),
        ("in --scheduler tcp://127.0.0.1:{port}", "Cannot reach"),
        ("in --config absent.toml", "absent.toml"),
        ("in --config typo.toml", "Did you mean noise"),
        ("in --examples other.csv", "None of the given boxes"),
    ],
)
def test_bad_input_is_one_line(call, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(clients, "CONNECT_SECONDS", 0.2)
    draw(tmp_path / "in", "fish", 1)
    (tmp_path / "empty").mkdir()
    (tmp_path / "typo.toml").write_text("noize = 0.1")
    (tmp_path / "other.csv").write_text("path,label,x0,y0,x1,y1\nz.png,fish,1,1,5,5\n")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        words = arguments.format(port=deaf.getsockname()[1]).split()
        status, _, error = call("run", *words, "--out", "out", *SIFT_OPTIONS)
    assert status != 0
    assert cause in error and error.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_another_version_is_reported(call, client, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "VERSION", "99.0")
    options = ["--scheduler", client.scheduler.address, *SIFT_OPTIONS]
    status, _, error = call("run", photos, "--out", tmp_path, *options)
    assert status == 1 and "Install version 99.0 there" in error


def test_a_worker_that_cannot_see_the_results_is_reported(call, client, photos):
    options = ["--scheduler", client.scheduler.address, *SIFT_OPTIONS]
    status, _, error = call("run", photos, "--out", "memory://only-in-this-process", *options)
    assert status == 1 and "cannot see memory://" in error


def test_missing_weights_are_reported_at_the_start(call, client, photos, tmp_path):
    options = ["--scheduler", client.scheduler.address, "--weights", tmp_path]
    status, _, error = call("run", photos, "--out", tmp_path / "out", *options)
    assert status == 1 and "model.safetensors" in error
    assert not (tmp_path / "out").exists()


def test_the_embedded_cluster_listens_on_loopback_only():
    with clients.embedded(1, dashboard=True) as client:
        client.wait_for_workers(1, timeout=300)
        me = psutil.Process()
        listening = [
            connection.laddr.ip
            for process in [me, *me.children()]
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
    assert len(listening) >= 3 and set(listening) == {"127.0.0.1"}


def test_the_help_lists_every_option_once_and_the_baselines_last(call):
    text = call("run", "--help")[1]
    listed = re.findall(r"^  (?:-h, )?(--[\w-]+)", text, re.MULTILINE)
    options = typer.main.get_command(app).commands["run"].params[1:]
    assert sorted(listed) == sorted(["--help", *(option.opts[0] for option in options)])
    assert listed[:2] + listed[-1:] == ["--out", "--examples", "--box-prior"]


def test_help_imports_nothing_slow():
    code = "import sys, coloc_dist.cli; print({'numpy', 'dask', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_script_needs_no_main_guard(photos, tmp_path):
    (tmp_path / "script.py").write_text(
        "from coloc_dist import colocalize\nprint('start')\n"
        f"print(colocalize({str(photos / 'house')!r}, recipe='sift').classes[0].images)"
    )
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True)
    assert printed == "start\n12\n"
