"""The head's job, for a few steps on a drawn corpus."""

import sys
from importlib import import_module

import numpy as np
import pytest
from PIL import Image

from coloc_dist.demo import scene
from coloc_dist.recipes.dino import head
from coloc_dist.recipes.dino.extract import extract
from coloc_dist.recipes.dino.probes import fit_probes, label_patches, responses
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.settings import Settings

torch = pytest.importorskip("torch", reason="needs the gpu extra")
job = import_module("jobs.box_head.__main__")


@pytest.fixture(scope="module")
def trained(backbone, tmp_path_factory):
    """The network, the labels that it was shown, and the file that it was written to."""
    corpus, rng = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    (corpus / "images").mkdir()
    rows = ["path,label,x0,y0,x1,y1"]
    for i, label in enumerate(["fish", "fish", "fish", "house"]):
        image, box = scene(label, rng)
        Image.fromarray(image).save(corpus / "images" / f"{i}.png")
        rows.append(",".join(map(str, [f"{i}.png", label, *box])))
    (corpus / "boxes.csv").write_text("\n".join(rows))
    seen, train = [], job.training.train

    def spy(views, models, steps):
        seen.extend([train(views, models, steps), {it for view in views for it in view.labels}])
        return seen[0]

    options = ["--steps=4", "--families=1", "--without=house", f"--to={corpus}/head.onnx"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job.training, "train", spy)
        patch.setattr(job.episodes, "BOXED_MODELS", 6)
        patch.setattr(job.episodes, "UNBOXED_MODELS", 1)
        patch.setattr(sys, "argv", ["box_head", str(corpus), *options])
        job.main()
    return *seen, corpus / "head.onnx"


def test_a_label_that_is_left_out_is_never_shown(trained):
    assert {it for it in trained[1] if not it.startswith("drawn")} == {"fish"}


@pytest.mark.parametrize("size", [(320, 240), (90, 400), (3000, 20)], ids=str)
def test_the_package_runs_it_on_other_grids_as_torch_does(trained, monkeypatch, size):
    network, _, path = trained
    session = head.cpu.session(path.read_bytes(), optimise=True)
    monkeypatch.setattr(head, "_session", lambda: session)
    image = np.asarray(Image.fromarray(scene("fish", np.random.default_rng(1))[0]).resize(size))
    features = PatchFeatures(extract(image, Settings.of(patches=70)))
    assert features.grid not in job.views.GRIDS
    probes = fit_probes([label_patches(features, np.array([[0, 0, 0.6, 0.6]]), np.ones(1))], 0.05)
    inputs = features.head_inputs(responses(features.tokens, probes))
    with torch.no_grad():
        [boxes], [logits], *_ = network(*(torch.from_numpy(it)[None] for it in inputs))
    found, fractions = head.predict(features, probes), boxes.numpy() / (features.grid[::-1] * 2)
    assert np.allclose(found.xyxy, fractions.clip(0, 1), atol=1e-3)
    assert np.allclose(np.c_[found.score, found.data["presence"]], logits.sigmoid(), atol=1e-3)
