"""Whatever state numba's cache is in, a kernel runs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "coloc_dist"
MODULE = """
from coloc_dist.kernels import kernel

@kernel()
def double(x):
    return 2 * x

print(double(21), "loaded" if double.stats.cache_hits else "compiled")
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "module.py").write_text(MODULE)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))

    def run(before=""):
        command = [sys.executable, "-Bc", f"{before}\nimport module"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    return run


def test_a_kernel_is_cached_and_a_damaged_cache_is_replaced(run, tmp_path):
    assert run() == "42 compiled"
    for file in tmp_path.glob("__pycache__/*"):
        os.truncate(file, 30)
    assert [run(), run()] == ["42 compiled", "42 loaded"]


def test_with_nowhere_to_write_a_kernel_runs(run, tmp_path):
    for name in ("home", "__pycache__"):
        (tmp_path / name).write_text("a file in the folder's place stops root too")
    assert run() == "42 compiled"


def test_on_a_full_disk_a_kernel_runs(run):
    pytest.importorskip("resource")
    assert run("import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (64, 64))") == "42 compiled"


def test_no_module_asks_numba_for_its_own_cache():
    users = [
        it.name for it in PACKAGE.rglob("*.py") if re.search(rb"\bcache=True", it.read_bytes())
    ]
    assert users == ["kernels.py"], "decorate with coloc_dist.kernels.kernel"
