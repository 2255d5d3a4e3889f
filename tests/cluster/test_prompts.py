"""Runs with prompts, in this process, with stand-ins for the backbone and the detector."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from coloc_dist import ColocError, apply, colocalize
from coloc_dist.boxes import Boxes
from coloc_dist.cli.options import given_prompts
from coloc_dist.cli.summary import status_table, summary
from coloc_dist.pretrained import owlvit
from coloc_dist.stages import images, prompt
from tests.cluster.test_negatives import in_process  # noqa: F401
from tests.dino.painted import (
    DISTRACTOR,
    DULL,
    OBJECT,
    boxes_at_random,
    paint,
    painted_backbone,  # noqa: F401
)
from tests.scenes import boxes_in, film

MEANT = boxes_at_random(6, 0.3, within=(0, 0, 0.5, 1))
OTHER = boxes_at_random(6, 0.3, within=(0.5, 0, 1, 1))


@pytest.fixture
def asked(monkeypatch):
    """The text of each call of the detector, which knows only a hard hat."""
    asked = []

    def detect(pixels, text, folder, device):
        asked.append(text)
        rows, columns = np.nonzero(pixels[..., 0] == OBJECT)
        box = [columns.min(), rows.min(), columns.max(), rows.max()] if len(rows) else [0, 0, 9, 9]
        score = 0.7 if text == "hard hat" else 0.01
        return Boxes.of(np.array([box]) / (pixels.shape[1::-1] * 2), np.array([score]))

    monkeypatch.setattr(owlvit, "detect", detect)
    monkeypatch.setattr(owlvit, "check", lambda *_, **__: None)
    monkeypatch.setattr(prompt, "IMAGES", 4)
    return asked


@pytest.fixture
def run(in_process, asked, tmp_path):  # noqa: F811
    for number, label in enumerate(["hard_hat", "vest"]):
        (tmp_path / "in" / label).mkdir(parents=True)
        for i in range(6):
            pixels = paint(6 * number + i, (OBJECT, MEANT[i], DULL), (DISTRACTOR, OTHER[i]))
            Image.fromarray(pixels).save(tmp_path / "in" / label / f"{i}.png")

    def run(sources=tmp_path / "in/hard_hat", **options):
        asked.clear()
        result = colocalize(sources, tmp_path / "out", client=in_process, **options)
        assert result.failed == {}
        return result

    return run


def on_the_left(out):
    return {row["x1"] <= 85 for row in boxes_in(out).to_pylist() if row["rank"] == 0}


def test_a_prompt_steers_until_it_is_forgotten(run, asked, tmp_path):
    result, out = run(prompts="{}"), tmp_path / "out"
    assert asked == ["hard hat"] * 4
    assert "Used a prompt for 1 class" in summary(result, 1)
    assert not any(boxes_in(out)["given"].to_pylist())
    assert on_the_left(out) == {True}
    assert run(similarity=0).classes[0].prompt == "hard hat"
    assert on_the_left(out) == {True}
    assert run(forget_prompts=True).classes[0].prompt == run().classes[0].prompt == ""
    assert on_the_left(out) == {False}


def test_the_detector_sees_an_image_and_a_text_once(run, asked, tmp_path):
    run(prompts="hard hat", drop_features=True)
    table = tmp_path / "examples.csv"
    table.write_text("path,label,x0,y0,x1,y1\n0.png,hard_hat,10,10,60,50\n")
    for options in {}, {"examples": table}, {"patches": 200}:
        run(**options)
        assert asked == []
    run(prompts="helmet")
    assert asked == ["helmet"] * 4
    min((tmp_path / "out/prompts/cache").iterdir()).write_bytes(b"damaged")
    again = [len(asked) for text in ("hard hat", "helmet") if run(prompts=text)]
    assert sum(again) == 1


def test_unknown_words_change_no_box_and_the_summary_says_so(run, tmp_path):
    run()
    before = boxes_in(tmp_path / "out")
    result = run(prompts="zxqv")
    assert boxes_in(tmp_path / "out") == before
    for text in summary(result, 1), status_table(result.classes):
        assert "OWL-ViT does not find 'zxqv' here" in text


def test_a_labels_own_text_wins_and_other_classes_keep_theirs(run, tmp_path):
    run(tmp_path / "in", prompts=given_prompts(["vest=a {0} vest", "red {}"]))
    run(tmp_path / "in", only="hard_hat", forget_prompts=True)
    assert {it.label: it.prompt for it in run(tmp_path / "in").classes} == {
        "hard_hat": "",
        "vest": "a {0} vest",
    }


def test_frames_of_a_video_are_prompted_across_blocks(run, asked, tmp_path, monkeypatch):
    monkeypatch.setattr(images, "BLOCK_IMAGES", 3)
    film(tmp_path / "clips/clip.mp4", shots=2)
    assert run(tmp_path / "clips", prompts="hard hat").classes[0].prompt_weight == 1
    assert len(asked) == 4


def test_the_sample_is_spread_over_groups_and_outlasts_a_new_image():
    def sampled(stills):
        frames = [images.Image("video", i, 0, 1, 1, "", 0) for i in range(500)]
        every = frames + [images.Image(f"{i}", None, None, 1, 1, "", 0) for i in range(stills)]
        groups = np.r_[np.zeros(500, int), 1 + np.arange(stills)]
        chosen = prompt.sample(images.ImageList(every, groups, groups, np.zeros(0), {}))
        return Counter(groups[chosen].tolist())

    assert sampled(10) == {0: prompt.IMAGES - 10} | dict.fromkeys(range(1, 11), 1)
    assert (sampled(100) & sampled(101)).total() >= prompt.IMAGES - 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prompts": {"hat": "hat"}}, "no class 'hat'.*'hard_hat'"),
        ({"prompts": " "}, "cannot be ' '"),
        ({"prompts": ["hat"]}, r"cannot be \['hat'\]"),
        ({"prompts": "hat\udcff"}, "not text"),
        ({"prompts": "hat", "recipe": "sift"}, "sift recipe has no use for prompts"),
        ({"prompts": "hat", "prompt_weights": "nowhere"}, "Cannot read .*--prompt-weights"),
    ],
)
def test_a_bad_prompt_is_refused_before_anything_is_written(run, tmp_path, options, cause):
    with pytest.raises(ColocError, match=cause):
        run(**options)
    assert not (tmp_path / "out").exists()


def test_a_text_that_the_model_refuses_is_not_kept(run, monkeypatch):
    def check(texts, folder, device):
        raise ColocError("too long")

    run(prompts="hard hat")
    monkeypatch.setattr(owlvit, "check", check)
    with pytest.raises(ColocError, match="too long"):
        run(prompts="a very long text")
    assert run().classes[0].prompt == "hard hat"


def test_apply_uses_what_a_prompt_taught_and_takes_none(run, asked, in_process, tmp_path):  # noqa: F811
    run(prompts="{}")
    arguments = tmp_path / "out", tmp_path / "in/hard_hat", tmp_path / "applied"
    with pytest.raises(ColocError, match="`apply` has no use for prompts"):
        apply(*arguments, prompts="hat")
    apply(*arguments, client=in_process)
    assert on_the_left(tmp_path / "applied") == {True}
    assert len(asked) == 4


def test_a_damaged_prompt_is_explained(run, tmp_path):
    run(prompts="{}")
    next((tmp_path / "out/prompts").glob("*.json")).write_text("{")
    with pytest.raises(ColocError, match="a prompt, is damaged"):
        run()


def test_two_texts_for_one_class_are_refused():
    with pytest.raises(ColocError, match="two texts for 'a'"):
        given_prompts(["a=hat", "a=cap"])


def test_no_stage_imports_torch():
    code = "import sys, coloc_dist.api.running, coloc_dist.cluster.coordinator\n"
    code += "assert not {'torch', 'transformers'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
