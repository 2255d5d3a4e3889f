"""Each stage runs alone, without Dask, and again only if its key has changed."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from coloc_dist import Run
from coloc_dist.io import find_classes
from coloc_dist.settings import Settings
from coloc_dist.stages import code, extract, fit, index, propose, publish, solve, windows
from coloc_dist.stages.job import Job
from coloc_dist.stages.keys import FIRST_READ_BY, function_digest, stage_keys
from coloc_dist.store.examples import Example
from tests.scenes import draw, draw_small, film

ORDER = ["index", "features", "extract", "fit", "propose", "solve", "publish"]
INPUTS = [index.Input("/a.png", "image", "stamp", "content")]


def indexed(tmp_path, **settings):
    [source] = find_classes([tmp_path / "fish"])
    return index.run(Job("fish", Run.create(tmp_path / "out", {}), Settings.of(**settings)), source)


def keys(inputs=INPUTS, examples=(), **settings):
    return stage_keys(Job("fish", None, Settings.of(**settings), examples), inputs)


def changed(before, after):
    return [stage for stage in ORDER if before[stage] != after[stage]]


@pytest.mark.parametrize("recipe", ["sift", "dino"])
def test_a_stage_reads_no_setting_that_its_key_lacks(tmp_path, monkeypatch, recipe, request):
    if recipe == "dino":
        request.getfixturevalue("backbone")
    draw(tmp_path, "fish", 3)
    film(tmp_path / "fish/clip.mp4", shots=1)
    job, read = indexed(tmp_path, recipe=recipe, preset="fast", noise=0.2), set()

    def spy(settings, name):
        read.add(name)
        return object.__getattribute__(settings, name)

    monkeypatch.setattr(Settings, "__getattribute__", spy)
    for stage in (extract, fit, propose, solve, publish):
        stage.run(job)
        first = {FIRST_READ_BY.get(it, "features") for it in read & Settings.model_fields.keys()}
        assert first and first <= {*ORDER[: ORDER.index(stage.__name__.rpartition(".")[2]) + 1]}
    assert job.run.record("fish").images == 6


@pytest.mark.parametrize(
    ("change", "stages"),
    [
        ({"doubtful_score": 0.1}, ["publish"]),
        ({"similarity": 0}, ORDER[5:]),
        ({"zoom_area": 0}, ORDER[3:]),
        ({"examples": [Example("/a.png", "content", None, [[0, 0, 1, 1]])]}, ORDER[3:]),
        ({"patches": 100}, ORDER[1:]),
        ({"device": "cuda"}, ORDER[1:]),
        ({"sift_step": 8}, []),
        ({"inputs": [INPUTS[0]._replace(stamp="touched")]}, []),
        ({"inputs": [INPUTS[0]._replace(path="/moved.png")]}, ["index", "publish"]),
        ({"inputs": [INPUTS[0]._replace(fingerprint="edited")]}, ["index", *ORDER[2:]]),
    ],
)
def test_what_a_change_repeats(change, stages):
    assert changed(keys(), keys(**change)) == stages


@pytest.mark.parametrize(
    ("recipe", "file", "stages"),
    [
        ("sift", "recipes/sift/fitted.npz", ORDER[1:]),
        ("sift", "recipes/sift/descriptors.py", ORDER[1:]),
        ("sift", "recipes/sift/pooling.py", ORDER[3:]),
        ("sift", "recipes/sift/candidates.py", ORDER[3:]),
        ("sift", "recipes/sift/propose.py", ORDER[4:]),
        ("sift", "recipes/dino/generic.npz", []),
        ("dino", "recipes/dino/backbone/graph.py", ORDER[1:]),
        ("dino", "recipes/dino/extract.py", ORDER[1:]),
        ("dino", "recipes/dino/constants.py", ORDER[3:]),
        ("dino", "recipes/dino/generic.npz", ORDER[3:]),
        ("dino", "recipes/dino/fit.py", ORDER[3:]),
        ("dino", "recipes/dino/head.onnx", ORDER[3:]),
        ("dino", "recipes/dino/propose.py", ORDER[4:]),
        ("dino", "model/agreement.py", ORDER[5:]),
        ("sift", "io/images.py", ORDER),
        ("sift", "solver/trellis.py", ORDER[5:]),
        ("sift", "exports/export.py", []),
    ],
)
def test_what_other_code_repeats(tmp_path, monkeypatch, recipe, file, stages):
    def forget():
        for function in (code.code_digest, code._read, code._files_of):
            function.cache_clear()

    before = keys(recipe=recipe)
    shutil.copytree(code.PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    assert (tmp_path / "copy" / file).exists()
    with (tmp_path / "copy" / file).open("ab") as edited:
        edited.write(b"\n")
    monkeypatch.setattr(code, "PACKAGE", tmp_path / "copy")
    forget()
    after = keys(recipe=recipe)
    forget()
    assert changed(before, after) == stages
    assert (before["windows"] != after["windows"]) == ("features" in stages)


def test_the_package_imports_itself_only_in_the_form_that_the_digest_follows():
    for file in code.PACKAGE.rglob("*.py"):
        lines = [line.strip() for line in file.read_text("utf-8").splitlines()]
        other = [it for it in lines if it.startswith(("from .", "import coloc_dist."))]
        assert not other and not any(it.startswith("from coloc_dist import") for it in lines)


def test_an_edited_temporal_similarity_has_another_digest(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    file = Path(tmp_path, "own_measure.py")
    file.write_text("def measure(a, b): return 1\n")
    from own_measure import measure

    before = function_digest(measure)
    file.write_text("def measure(a, b): return 0.5\n")
    assert function_digest(measure) != before


def test_zoom_windows_are_extracted_once(tmp_path, monkeypatch, backbone):
    draw_small(tmp_path, "fish", 4)
    job = indexed(tmp_path, preset="fast", zoom_area=1)
    for stage in (extract, fit, propose):
        stage.run(job)
    [first] = job.files.read_json("propose")
    assert len(windows.window_shards(job).names()) == 1
    monkeypatch.setattr(windows, "read_pictures", None)
    propose.run(job)
    [second] = job.files.read_json("propose")
    assert (
        propose.load(job, first).candidates.xyxy == propose.load(job, second).candidates.xyxy
    ).all()


def test_the_stages_import_no_dask():
    imports = "from coloc_dist.stages import extract, fit, index, propose, publish, solve"
    check = f"import sys; {imports}; print({{'dask', 'distributed'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
