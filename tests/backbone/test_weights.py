"""Fetching, converting and caching. The hub is a local stand-in."""

import hashlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from safetensors.numpy import save

from coloc_dist.errors import ColocError
from coloc_dist.recipes.dino.backbone import Backbone, cpu, folding, graph, weights
from coloc_dist.settings.backbone import BackboneSettings

CONTENT = b"stands for the checkpoint"
DOWNLOAD = f"""
from coloc_dist.recipes.dino.backbone import weights
weights.SHA256 = {hashlib.sha256(CONTENT).hexdigest()!r}
print(weights._download())
"""


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    for name in ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture
def requests(home, monkeypatch):
    """What the stand-in hub was asked."""
    seen = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            seen.append((self.command, self.path, self.headers["User-Agent"]))
            self.send_response(200)
            self.send_header("X-Repo-Commit", weights.REVISION)
            self.send_header("ETag", '"abc"')
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(CONTENT)

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield seen
        server.shutdown()


@pytest.fixture
def conversions(home, monkeypatch):
    """Makes conversion instant, and lists each one."""
    done = []
    monkeypatch.setattr(weights.Weights, "read", lambda self: {})
    monkeypatch.setattr(folding, "fold", done.append)
    monkeypatch.setattr(graph, "build", lambda network: b"the model")
    return done


def test_workers_share_one_download_and_send_nothing_else(requests):
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(python, [DOWNLOAD] * 2)
    assert first.stdout == second.stdout != "", first.stderr
    assert [method for method, _, _ in requests].count("GET") == 1
    for _, path, agent in requests:
        assert path == f"/{weights.MODEL}/resolve/{weights.REVISION}/{weights.FILE}"
        assert "torch" not in agent


def test_a_damaged_download_is_fetched_again(requests):
    result = python(
        f"{DOWNLOAD}\nweights._download().write_bytes(b'?')\n"
        "print(weights._download().read_bytes())"
    )
    assert CONTENT.decode() in result.stdout, result.stderr
    assert [method for method, _, _ in requests].count("GET") == 2


def test_offline_with_no_copy_the_error_gives_both_remedies(home):
    message = python(DOWNLOAD, HF_HUB_OFFLINE="1").stderr.splitlines()[-1]
    assert "ColocError: Cannot download" in message
    assert "--weights" in message
    assert "--recipe sift" in message


def test_workers_share_one_conversion(conversions):
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(cpu.converted, [weights.Weights.at(None)] * 4)) == {b"the model"}
    assert len(conversions) == 1


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], bytes.upper])
def test_a_damaged_conversion_is_rebuilt(conversions, home, damage):
    cpu.converted(weights.Weights.at(None))
    (file,) = home.rglob("*.bin")
    file.write_bytes(damage(file.read_bytes()))
    assert cpu.converted(weights.Weights.at(None)) == b"the model"
    assert len(conversions) == 2


@pytest.mark.parametrize("blocked", ["coloc_dist", "coloc_dist/{}.bin/inside"])
def test_a_cache_that_cannot_be_written_is_done_without(conversions, home, blocked):
    file = home / blocked.format(f"{weights.SHA256[:16]}-{cpu.NUMERICS}")
    file.parent.mkdir(parents=True)
    file.write_text("a file in a folder's place, or the reverse, stops root too")
    assert cpu.converted(weights.Weights.at(None)) == b"the model"
    assert len(conversions) == 1


def test_a_later_start_needs_only_onnx_runtime(backbone):
    result = python(
        "import os, sys\n"
        "from coloc_dist.recipes.dino.backbone import Backbone, BackboneSettings\n"
        "assert 'onnxruntime' not in sys.modules and os.environ['ORT_DISABLE_TELEMETRY'] == '1'\n"
        "Backbone(BackboneSettings()).prepare()\n"
        "print({'huggingface_hub', 'onnx', 'onnxruntime', 'torch'} & set(sys.modules))"
    )
    assert result.stdout.strip() == "{'onnxruntime'}", result.stderr


def test_a_users_folder_is_converted_and_used(home, tmp_path, scene):
    tensors = {name: np.zeros(shape, np.float16) for name, shape in weights.shapes().items()}
    tensors["layernorm.bias"][7] = 2
    (tmp_path / weights.FILE).write_bytes(save(tensors))
    (encoded,) = Backbone(BackboneSettings(weights=tmp_path)).encode([scene(30, 30)], 16)
    assert np.allclose(encoded.tokens, np.eye(384)[7])


def test_weights_are_known_by_their_content(tmp_path, monkeypatch):
    def identity(**settings):
        return weights.Weights.at(BackboneSettings(**settings).weights).sha256

    monkeypatch.chdir(tmp_path)
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        (folder / weights.FILE).write_bytes(CONTENT)
    assert identity(weights="a") == identity(weights=f"b/{weights.FILE}") != identity()
    (tmp_path / "b" / weights.FILE).write_bytes(CONTENT * 2)
    assert identity(weights="a") != identity(weights="b")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Cannot read .* as weights"),
        (save({"embeddings.cls_token": np.zeros((1, 1, 768))}), "is not facebook/dinov2"),
    ],
    ids=["missing", "pointer", "other model"],
)
def test_a_wrong_folder_is_explained(home, tmp_path, content, cause):
    if content:
        (tmp_path / weights.FILE).write_bytes(content)
    with pytest.raises(ColocError, match=f"{cause}.*--recipe sift"):
        Backbone(BackboneSettings(weights=tmp_path)).prepare()


def test_without_the_extra_cuda_is_explained():
    result = python(
        "import sys; sys.modules['torch'] = None\n"
        "from coloc_dist.recipes.dino.backbone import Backbone, BackboneSettings\n"
        "Backbone(BackboneSettings(device='cuda')).prepare()"
    )
    assert "Install coloc_dist[gpu]" in result.stderr.splitlines()[-1]
