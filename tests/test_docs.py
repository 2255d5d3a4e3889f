"""Runs each page's `sh` and `python` blocks in order, beside what `coloc demo` draws.

A `text` block needs something that a test does not have, such as a cluster or a data set.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from coloc_dist.demo import write_demo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    ("page", "language"),
    [(page, it) for page in PAGES for it in ("sh", "python") if blocks(page, it)],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_examples_run(page, language, tmp_path, request):
    code = "\n".join(blocks(page, language))
    if re.search(r"^coloc run (?!.*sift)|Backbone", code, re.M):
        request.getfixturevalue("backbone")
    write_demo(tmp_path / "coloc-demo", images=4)
    done = subprocess.run(
        ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
