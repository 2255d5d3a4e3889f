"""What `fit` is given as negatives. A spy on the sift recipe asks for them, in this process."""

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from distributed import Client

from coloc_dist import ColocError, apply, colocalize
from coloc_dist.recipes.interface import Negatives, Recipe
from coloc_dist.settings import Settings
from coloc_dist.stages import extract, fit, sample
from tests.scenes import SIFT, boxes_in, draw, film

WIDTHS = {"a": 64, "b": 68, "c": 72, "d": 76, "e": 80, "empty": 100, "more": 104}
"""The spy tells from an image's width where it came from."""


@pytest.fixture(scope="module")
def in_process():
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with Client(
        processes=False, set_as_default=False, host="127.0.0.1", protocol="tcp://", **options
    ) as client:
        yield client


@pytest.fixture
def seen(monkeypatch):
    """By label, the width, group and content of each named negative, and of each other."""
    seen, real = {}, Recipe.fit

    def described(block):
        if block is None:
            return []
        zoomed = block.zoom(dict.fromkeys(range(len(block)), np.array([[0, 0, 1, 1]])), 16)
        assert len([*zoomed]) == len(block)
        contents = [arrays["words"].tobytes() for arrays in block.load()]
        return list(zip(block.sizes[:, 0].tolist(), block.groups.tolist(), contents, strict=True))

    def spy(recipe, blocks, negatives, workers):
        [label] = (label for label, width in WIDTHS.items() if width == blocks[0].sizes[0, 0])
        seen[label] = described(negatives.named), described(negatives.others)
        return real(recipe, blocks, Negatives(), workers)

    monkeypatch.setattr(Settings, "takes_negatives", True)
    monkeypatch.setattr(Recipe, "fit", spy)
    monkeypatch.setattr(Recipe, "patch_side", 14)
    monkeypatch.setattr(Recipe, "extract_window", lambda it, pixels, _: it.extract(pixels))
    monkeypatch.setattr(sample, "OTHER_CLASSES", 2)
    monkeypatch.setattr(sample, "OTHER_IMAGES", 4)
    return seen


@pytest.fixture
def spied(in_process, seen, tmp_path):
    def spied(out="out", sources="in", **options):
        seen.clear()
        result = colocalize(tmp_path / sources, tmp_path / out, client=in_process, **SIFT | options)
        assert result.failed == {}
        return result

    return spied


def fill(folder, labels, count=3):
    return [
        Path(it) for label in labels for it in draw(folder, label, count, 0, (WIDTHS[label], 48))
    ]


def widths(described):
    return Counter(width for width, _, _ in described)


def test_the_other_classes_are_sampled_evenly_and_extracted_once(spied, seen, tmp_path):
    fill(tmp_path / "in", "abcde")
    assert spied().extracted == 15
    for label, (named, others) in seen.items():
        assert named == [] and WIDTHS[label] not in widths(others)
        assert [*widths(others).values()] == [2, 2]
        assert [group for _, group, _ in others] == [0, 0, 1, 1]
    together = dict(seen)
    for label in "eb":
        spied("alone", only=label, drop_features=True)
        assert seen == {label: together[label]}


def test_only_a_change_of_content_fits_again(spied, seen, tmp_path):
    fill(tmp_path / "in", "a")
    spied()
    assert seen == {"a": ([], [])}
    fill(tmp_path / "in", "b")
    spied()
    assert widths(seen["a"][1]) == {WIDTHS["b"]: 3}
    (tmp_path / "in").rename(tmp_path / "moved")
    spied(sources="moved")
    assert seen == {}


def test_own_content_and_unreadable_files_are_left_out(spied, seen, tmp_path):
    [own, *_] = fill(tmp_path / "in", "ab", 1) + fill(tmp_path, ["empty"], 1)
    for folder in (tmp_path / "in/b", tmp_path / "empty"):
        shutil.copy(own, folder / "copy.png")
        (folder / "broken.jpg").write_bytes(b"not a picture")
        (folder / "dangling.jpg").symlink_to(tmp_path / "nowhere")
    spied(only="a", negatives=tmp_path / "empty")
    assert [*map(widths, seen["a"])] == [{WIDTHS["empty"]: 1}, {WIDTHS["b"]: 1}]


@pytest.mark.parametrize(("module", "name"), [(extract, "store"), (fit, "run")])
def test_vanished_files_fail_no_other_class(spied, seen, tmp_path, monkeypatch, module, name):
    monkeypatch.setattr(sample, "OTHER_IMAGES", 8)
    fill(tmp_path / "in", "a", 2)
    away, real = fill(tmp_path / "in", "b", 8)[1:], getattr(module, name)

    def vanish(*arguments):
        for path in away:
            path.unlink(missing_ok=True)
        return real(*arguments)

    monkeypatch.setattr(module, name, vanish)
    spied(only="a")
    assert len(seen["a"][1]) == 1
    monkeypatch.setattr(module, name, real)
    fill(tmp_path / "in", "b", 8)
    spied(only="a")
    assert len(seen["a"][1]) == 8


def test_dropped_or_damaged_features(spied, seen, tmp_path):
    fill(tmp_path / "in", "abcde")
    assert spied(drop_features=True).extracted == 15
    expected = dict(seen)
    chunks = list(tmp_path.glob("out/features/*/*.zarr/words/c/0"))
    assert 0 < len(chunks) <= 6
    for chunk in chunks:
        chunk.unlink()
    spied(candidates=7)
    assert seen == expected


def test_named_negatives_stay_with_their_classes_until_forgotten(spied, seen, tmp_path):
    fill(tmp_path / "in", "ab", 2)
    fill(tmp_path, ["empty"], 2)
    spied(only="a", negatives=tmp_path / "empty")
    shutil.rmtree(tmp_path / "empty")
    spied(candidates=7)
    assert (widths(seen["a"][0]), seen["b"][0]) == ({WIDTHS["empty"]: 2}, [])
    spied(negatives=[np.zeros((48, WIDTHS["more"]), np.uint8)])
    assert (len(seen["a"][0]), len(seen["b"][0])) == (3, 1)
    spied(only="a", forget_negatives=True)
    assert seen["a"][0] == []
    assert len(list(tmp_path.glob("out/negatives/files/*"))) == 1


def test_many_named_negatives_are_sampled(spied, seen, tmp_path):
    fill(tmp_path / "in", "a", 2)
    fill(tmp_path, ["empty"], 70)
    spied(negatives=tmp_path / "empty")
    assert len(seen["a"][0]) == len(list(tmp_path.glob("out/negatives/files/*"))) == 64
    spied(negatives=tmp_path / "empty")
    assert seen == {}


def test_a_video_gives_a_few_frames(spied, seen, tmp_path):
    fill(tmp_path / "in", "a", 2)
    film(tmp_path / "in/clips/0.mp4", shots=1, frames=80)
    film(tmp_path / "clip.mp4", shots=1, frames=80, seed=1)
    spied(only="a", negatives=tmp_path / "clip.mp4")
    for part in seen["a"]:
        assert [it[:2] for it in part] == [(256, 0)] * 4


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["missing"], "cannot find"),
        (["in/a/0-000.png", "missing.png"], "cannot find"),
        (["nothing"], "holds no images"),
        (["broken.jpg"], "none of its files can be read"),
    ],
)
def test_bad_negatives_are_refused(spied, tmp_path, names, cause):
    fill(tmp_path / "in", "a", 1)
    (tmp_path / "nothing").mkdir()
    (tmp_path / "broken.jpg").write_bytes(b"not a picture")
    with pytest.raises(ColocError, match=f"--negatives: .*{cause}"):
        spied(negatives=[tmp_path / name for name in names])


def test_sift_has_no_use_for_negatives(run, photos, tmp_path):
    with pytest.raises(ColocError, match="sift recipe has no use for negatives"):
        run(photos, negatives=photos / "house")
    assert run(photos, only="house").extracted == 12


def test_dino_on_a_cluster_and_then_with_nothing_to_do(run, client, backbone, tmp_path):
    fill(tmp_path / "in", "ab", 2)
    fill(tmp_path, ["empty"], 2)
    options = {"recipe": "dino", "preset": "fast", "only": "a", "negatives": tmp_path / "empty"}
    assert run(tmp_path / "in", **options).extracted == 6
    arguments = ["run", "in", "--out=out", "--preset=fast", "--only=a", "--negatives=empty"]
    code = (
        "import sys; from coloc_dist.cli import app; from coloc_dist.stages import index\n"
        f"index.fingerprint = None; app({arguments}, standalone_mode=False)\n"
        "print({'dask', 'zarr', 'numba', 'scipy', 'cv2'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    assert "Boxed 2 images" in printed and printed.endswith("set()\n")
    applied = apply(tmp_path / "out", tmp_path / "in", tmp_path / "new", only="a", client=client)
    assert applied.extracted == 2 and len(boxes_in(tmp_path / "new"))
