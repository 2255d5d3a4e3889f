"""Loading a checkpoint, with a tiny model made here."""

import hashlib
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from coloc_dist.errors import ColocError
from coloc_dist.pretrained import hub

NAMES = "config.json", "model.safetensors"
TINY = hub.Checkpoint(
    "some/tiny", "0" * 40, dict.fromkeys(NAMES, ""), "ResNetModel", "--tiny", "--tiny-weights"
)


@pytest.fixture
def folder(tmp_path):
    pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    transformers.ResNetModel(config).save_pretrained(tmp_path)
    return tmp_path


def last_error(before, home):
    code = f"{before}\nfrom coloc_dist.pretrained.hub import Checkpoint\n{TINY}.load(None, 'cpu')"
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(home)}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | offline, capture_output=True, text=True).stderr


def test_a_folder_is_known_by_its_content(tmp_path):
    for name in NAMES:
        (tmp_path / name).write_bytes(b"pinned")
    pinned = replace(TINY, files=dict.fromkeys(NAMES, hashlib.sha256(b"pinned").hexdigest()))
    assert pinned.digest(None) is pinned.digest(str(tmp_path)) is None
    digests = {None}
    for name in NAMES:
        (tmp_path / name).write_bytes(b"another")
        digests.add(pinned.digest(str(tmp_path)))
    assert len(digests) == 3


def test_a_missing_folder_is_explained(tmp_path):
    with pytest.raises(ColocError, match=r"Cannot read .*config.json.*--tiny-weights"):
        TINY.load(str(tmp_path / "none"), "cpu")


def test_a_folder_is_loaded_once_and_quietly(folder, capfd):
    capfd.readouterr()
    model = TINY.load(str(folder), "cpu")
    assert TINY.load(str(folder), "cpu") is model
    assert not model.training
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_file_is_explained(folder, name):
    (folder / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ColocError, match=r"Cannot load .* as some/tiny.*--tiny-weights"):
        TINY.load(str(folder), "cpu")


def test_another_models_weights_are_refused(folder):
    with pytest.raises(ColocError, match="it has no classifier"):
        replace(TINY, architecture="ResNetForImageClassification").load(str(folder), "cpu")


def test_without_the_extra_the_error_names_it(tmp_path):
    error = last_error("import sys; sys.modules['torch'] = None", tmp_path)
    assert "Install coloc_dist[pretrained]" in error.splitlines()[-1]


def test_offline_with_no_copy_the_error_gives_the_remedy(folder):
    error = last_error("", folder / "home").splitlines()[-1]
    assert "Cannot download" in error
    assert "--tiny-weights" in error
