"""Sources, stores and other runs that change during a run, or between two."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fsspec.implementations.local import LocalFileSystem

from coloc_dist import ColocError, Run, export
from coloc_dist.stages import extract, propose
from tests.scenes import SIFT_OPTIONS, boxes_in, coloc, draw, draw_small, film


@pytest.fixture
def before(monkeypatch):
    """Do something once, just before a stage that the client drives."""

    def before(stage, action):
        def run(*arguments, original=stage.run):
            monkeypatch.setattr(stage, "run", original)
            action()
            original(*arguments)

        monkeypatch.setattr(stage, "run", run)

    return before


def test_files_that_are_away_for_a_moment_come_back(run, before, tmp_path):
    away = [Path(path) for path in draw(tmp_path / "in", "fish", 6)][:3]
    film(clip := tmp_path / "in/fish/clip.mp4", shots=1)
    away.append(clip)
    before(extract, lambda: [path.rename(tmp_path / path.name) for path in away])
    assert run({"fish": [*tmp_path.glob("in/fish/*")]}).skipped.num_rows == 4
    for path in away:
        (tmp_path / path.name).rename(path)
    assert run(tmp_path / "in").skipped.num_rows == 0
    run(tmp_path / "in", tmp_path / "fresh")
    assert boxes_in(tmp_path / "out") == boxes_in(tmp_path / "fresh")


@pytest.mark.parametrize("stage", [extract, propose])
def test_an_edit_is_not_cached_under_the_old_content(
    run, before, tmp_path, stage, request, monkeypatch
):
    options = {}
    if stage is propose:  # zoom reads the file again
        request.getfixturevalue("backbone")
        monkeypatch.setattr(propose, "BLOCKS_A_TASK", 0)
        options = {"recipe": "dino", "preset": "fast", "zoom_area": 1}
    [edited, *_] = draw_small(tmp_path / "in", "fish", 4)
    [other] = draw(tmp_path / "other", "house", 1, size=(90, 120))
    original = edited.read_bytes()
    expected = run(tmp_path / "in", tmp_path / "fresh", **options).boxes
    before(stage, lambda: shutil.copy(other, edited))
    assert run(tmp_path / "in", **options).boxes["width"][0].as_py() == 90
    edited.write_bytes(original)
    assert run(tmp_path / "in", **options).boxes == expected


def test_a_class_out_of_reach_fails_and_keeps_its_tables(run, tmp_path):
    sources = {"fish": list(draw(tmp_path / "in", "fish", 3))}
    expected = run(sources).boxes
    (tmp_path / "in").rename(tmp_path / "away")
    assert "None of its files can be reached" in run(sources).failed["fish"]
    assert boxes_in(tmp_path / "out") == expected
    (tmp_path / "away").rename(tmp_path / "in")
    assert run(sources).boxes == expected


def test_a_displaced_run_leaves_the_winner_alone(run, before, photos, tmp_path):
    before(extract, lambda: run(photos / "house", similarity=0))
    with pytest.raises(ColocError, match="has taken over"):
        run(photos / "house")
    winner = Run.open(tmp_path / "out")
    assert (winner.settings["similarity"], winner.labels()) == (0, ["house"])
    assert winner.is_published(winner.record("house"), winner.record("house").digest)


def test_a_store_that_goes_away_ends_the_run(run, before, photos, monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("no answer")  # like botocore's errors, not an OSError

    before(extract, lambda: monkeypatch.setattr(LocalFileSystem, "cat_file", refuse))
    with pytest.raises(ColocError, match=r"no answer.*once it is back"):
        run(photos / "house")


@pytest.mark.parametrize("each_folder", [False, True])
def test_classes_that_left_the_sources_are_retired(run, tmp_path, each_folder):
    def sources():
        return sorted(tmp_path.glob("in/*")) if each_folder else tmp_path / "in"

    for label in ("fihs", "house", "ladybird"):
        draw(tmp_path / "in", label, 2)
    draw(tmp_path / "theirs", "bird", 2)
    run(sources())
    run(tmp_path / "theirs")
    (tmp_path / "in/fihs").rename(tmp_path / "in/fish")
    shutil.rmtree(tmp_path / "in/house")
    run(sources(), only="fish")
    assert Run.open(tmp_path / "out").labels() == ["bird", "fish", "ladybird"]
    [retired] = tmp_path.glob("out/earlier/*")
    assert set(boxes_in(retired)["label"].to_pylist()) == {"fihs", "house"}
    assert export(tmp_path / "out", "yolo", tmp_path / "set").images == 6


def test_a_command_with_nothing_to_do_starts_no_cluster(run, tmp_path):
    [first, *_] = draw(tmp_path / "in", "fish", 3)
    (tmp_path / "in/fish/lost.png").symlink_to(tmp_path / "lost.png")
    run(tmp_path / "in")
    arguments = ["run", str(tmp_path / "in"), "--out", str(tmp_path / "out"), *SIFT_OPTIONS]
    code = (
        f"import sys; from coloc_dist.cli import app; app({arguments}, standalone_mode=False)\n"
        "print({'dask', 'zarr', 'numba', 'scipy', 'cv2'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "Boxed 3 images" in printed and printed.endswith("set()\n")
    shutil.copy(first, tmp_path / "lost.png")
    assert "Boxed 4 images" in coloc(*arguments).stdout
