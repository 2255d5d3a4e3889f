"""The torch path against plain transformers, and the ONNX path against it."""

import threading

import numpy as np
import pytest

from coloc_dist.errors import ColocError
from coloc_dist.recipes.dino.backbone import Backbone
from coloc_dist.recipes.dino.backbone.patches import fit
from coloc_dist.recipes.dino.backbone.weights import Weights
from coloc_dist.settings.backbone import BackboneSettings

torch = pytest.importorskip("torch", reason="needs the gpu extra")
gpu = pytest.importorskip("coloc_dist.recipes.dino.backbone.gpu", reason="needs the gpu extra")


@pytest.fixture(scope="module")
def exact(backbone):
    try:
        return gpu.Encoder(Weights.at(None), "cpu", torch.float32)
    except ColocError as error:
        pytest.skip(f"needs the unconverted weights: {error}")


def assert_agree(one, other, cosine, correlation):
    assert (one.tokens * other.tokens).sum(axis=2).mean() > cosine
    assert one.summary @ other.summary > cosine
    assert np.corrcoef(one.attention.ravel(), other.attention.ravel())[0, 1] > correlation
    assert np.corrcoef(one.links.ravel(), other.links.ravel())[0, 1] > correlation


def test_maps_are_the_models_own(exact, scene):
    pixels = scene(56, 84)
    (encoded,) = exact([pixels])
    values = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    exact.model.set_attn_implementation("eager")
    with torch.no_grad():
        maps = exact.model(torch.tensor(values).permute(2, 0, 1)[None], output_attentions=True)
    exact.model.set_attn_implementation("sdpa")
    last, links = maps.attentions[11][0, :, 0, 5:], maps.attentions[8][0, :4, 5:, 5:]
    for ours, heads in ((encoded.attention.ravel(), last), (encoded.links, links)):
        assert np.allclose(ours, (heads / heads.sum(-1, keepdim=True)).mean(0), atol=1e-4)


@pytest.mark.parametrize(("size", "patches"), [((240, 320), 150), ((600, 40), 100)])
def test_onnx_agrees_with_torch(backbone, exact, scene, size, patches):
    image = scene(*size)
    (ours,), (theirs,) = backbone.encode([image], patches), exact([fit(image, patches)])
    assert_agree(ours, theirs, cosine=0.99, correlation=0.98)


def test_half_precision_agrees(exact, scene):
    pixels = scene(56, 56)
    (half,), (full,) = gpu.Encoder(Weights.at(None), "cpu")([pixels]), exact([pixels])
    assert_agree(half, full, cosine=0.999, correlation=0.999)


def test_batches_keep_the_order(exact, scene, monkeypatch):
    monkeypatch.setattr(gpu, "WINDOW", 3)
    images = [scene(28, width, seed) for seed, width in enumerate([28, 42, 28, 42, 42])]
    for image, batched in zip(images, exact(images), strict=True):
        (alone,) = exact([image])
        assert np.allclose(batched.tokens, alone.tokens, atol=1e-4)


def test_decoding_runs_ahead_and_its_errors_arrive(exact, scene, monkeypatch):
    monkeypatch.setattr(gpu, "WINDOW", 1)
    ahead = threading.Event()

    def images():
        yield scene(28, 28)
        ahead.set()
        raise ColocError("cannot decode")

    results = exact(images())
    next(results)
    assert ahead.wait(60)
    with pytest.raises(ColocError, match="cannot decode"):
        next(results)


def test_without_a_gpu_the_error_says_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ColocError, match=r"no CUDA GPU.*--device cpu"):
        gpu.Encoder(Weights.at(None))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_agrees_with_the_cpu(exact, scene):
    images = [scene(240, 320), scene(320, 240, 1), scene(240, 320, 2)]
    on_gpu = Backbone(BackboneSettings(device="cuda")).encode(images, 150)
    for ours, theirs in zip(on_gpu, exact(fit(image, 150) for image in images), strict=True):
        assert_agree(ours, theirs, cosine=0.999, correlation=0.999)
