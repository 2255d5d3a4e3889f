"""The torch path against plain transformers, and the ONNX path against it."""

import numpy as np
import pytest

from coloc_dist.errors import ColocError
from coloc_dist.recipes.dino.backbone import Backbone
from coloc_dist.recipes.dino.backbone.patches import resize_to_grid
from coloc_dist.recipes.dino.backbone.weights import Weights
from coloc_dist.settings.backbone import BackboneSettings

torch = pytest.importorskip("torch", reason="needs the gpu extra")
gpu = pytest.importorskip("coloc_dist.recipes.dino.backbone.gpu", reason="needs the gpu extra")


@pytest.fixture(scope="module")
def exact(backbone):
    try:
        return gpu.TorchEncoder(Weights.at(None), "cpu", torch.float32)
    except ColocError as error:
        pytest.skip(f"needs the unconverted weights: {error}")


def assert_agree(one, other, cosine, correlation):
    assert (one.tokens * other.tokens).sum(axis=2).mean() > cosine
    assert one.summary @ other.summary > cosine
    assert np.corrcoef(one.attention.ravel(), other.attention.ravel())[0, 1] > correlation
    assert np.corrcoef(one.links.ravel(), other.links.ravel())[0, 1] > correlation


def test_it_is_the_published_network(exact, scene):
    transformers = pytest.importorskip("transformers", reason="needs the peers group")
    config = transformers.Dinov2WithRegistersConfig(
        hidden_size=384, num_attention_heads=6, patch_size=14, image_size=518
    )
    tensors = {name: torch.from_numpy(tensor) for name, tensor in Weights.at(None).read().items()}
    tensors["embeddings.mask_token"] = torch.zeros(1, 384)
    model = transformers.Dinov2WithRegistersModel.from_pretrained(
        None, config=config, state_dict=tensors, attn_implementation="eager"
    )
    pixels = scene(56, 84)
    values = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        output = model(torch.tensor(values).permute(2, 0, 1)[None], output_attentions=True)

    (encoded,) = exact([pixels])
    tokens = torch.nn.functional.normalize(output.last_hidden_state[0, 5:])
    assert np.allclose(encoded.tokens.reshape(-1, 384), tokens, atol=1e-4)
    last, links = output.attentions[11][0, :, 0, 5:], output.attentions[8][0, :4, 5:, 5:]
    for ours, heads in ((encoded.attention.ravel(), last), (encoded.links, links)):
        assert np.allclose(ours, (heads / heads.sum(-1, keepdim=True)).mean(0), atol=1e-4)


@pytest.mark.parametrize(("size", "patches"), [((240, 320), 150), ((600, 40), 100)])
def test_onnx_agrees_with_torch(backbone, exact, scene, size, patches):
    image = scene(*size)
    (ours,), (theirs,) = backbone.encode([image], patches), exact([resize_to_grid(image, patches)])
    assert_agree(ours, theirs, cosine=0.99, correlation=0.98)


def test_half_precision_agrees(exact, scene):
    pixels = scene(56, 56)
    (half,), (full,) = gpu.TorchEncoder(Weights.at(None), "cpu")([pixels]), exact([pixels])
    assert_agree(half, full, cosine=0.999, correlation=0.999)


def test_without_a_gpu_the_error_says_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ColocError, match=r"no CUDA GPU.*--device cpu"):
        gpu.TorchEncoder(Weights.at(None))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_agrees_with_the_cpu(exact, scene):
    images = [scene(240, 320), scene(320, 240, 1), scene(240, 320, 2)]
    on_gpu = Backbone(BackboneSettings(device="cuda")).encode(images, 150)
    reference = exact(resize_to_grid(image, 150) for image in images)
    for ours, theirs in zip(on_gpu, reference, strict=True):
        assert_agree(ours, theirs, cosine=0.999, correlation=0.999)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_on_cuda_an_image_does_not_depend_on_the_others(backbone, scene):
    encode = Backbone(BackboneSettings(device="cuda")).encode
    images = [scene(240, width, seed) for seed, width in enumerate([320, 320, 280, 200, 320])]
    for one, other in zip(encode(images, 300), [*encode(images[::-1], 300)][::-1], strict=True):
        assert np.array_equal(one.tokens, other.tokens)
        assert np.array_equal(one.links, other.links)
