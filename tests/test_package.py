"""What pyproject.toml promises can be installed, and is what CI tests."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = [it for extra in PROJECT["optional-dependencies"].values() for it in extra]
REQUIRED = [Requirement(it) for it in PROJECT["dependencies"] + EXTRAS]
MINORS = [it for it in range(99) if f"3.{it}" in SpecifierSet(PROJECT["requires-python"])]


def test_every_dependency_has_a_floor():
    assert [it.name for it in REQUIRED if ">=" not in str(it.specifier)] == []


def test_every_imported_package_is_declared():
    nodes = [
        node
        for file in ROOT.glob("coloc_dist/**/*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
    ]
    modules = [it.module for it in nodes if isinstance(it, ast.ImportFrom) and not it.level]
    modules += [name.name for it in nodes if isinstance(it, ast.Import) for name in it.names]
    imported = {it.partition(".")[0] for it in modules} - sys.stdlib_module_names - {"coloc_dist"}
    homes = packages_distributions()
    used = {canonicalize_name(homes.get(it, [it])[0]) for it in imported}
    assert used - {canonicalize_name(it.name) for it in REQUIRED} == {"distributed"}  # Dask's extra


def test_ci_tests_the_oldest_and_the_newest_python():
    assert f"OLDEST=3.{MINORS[0]} NEWEST=3.{MINORS[-1]} " in (ROOT / ".ci/run").read_text()


def test_the_lock_has_wheels_for_every_python_and_system():
    packages = tomllib.loads((ROOT / "uv.lock").read_text("utf-8"))["package"]
    for name in map(canonicalize_name, (Requirement(it).name for it in PROJECT["dependencies"])):
        wheels = " ".join(w["url"] for it in packages if it["name"] == name for w in it["wheels"])
        for system in (r"manylinux\w+x86_64", r"macosx\w+(arm64|universal2)", "win_amd64"):
            for minor in MINORS:
                assert re.search(rf"-(cp3{minor}|abi3|none)-(any|{system})", wheels), (name, minor)
