import io

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from coloc_dist.errors import ColocError
from coloc_dist.io.folder import Folder


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    if request.param == "disk":
        return Folder.at(tmp_path / "a [1]::b")
    request.getfixturevalue("s3").call_s3("create_bucket", Bucket="folders")
    return Folder.at("s3://folders/a [1]::b/")


def test_a_folder_with_an_awkward_name(folder):
    assert folder.names() == []
    folder.write("a", b"1")
    folder.write("deep/b", io.BytesIO(b"2"))
    assert folder.names() == ["a", "deep"]
    folder.move("a", folder / "deep")
    assert [folder.read(f"deep/{name}") for name in "ab"] == [b"1", b"2"]
    for name in ("deep", "missing"):
        folder.remove(name)
    assert folder.names() == [] and not folder.has("deep/a")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    folder = Folder.at(tmp_path)
    folder.write("a", b"old")
    with io.BytesIO() as closed:
        pass
    with pytest.raises(OSError):
        folder.write("a", closed)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"a": b"old"}


def test_a_stores_own_error_is_an_os_error_without_credentials(monkeypatch):
    def refuse(_, path):
        raise RuntimeError(f"no answer from {path}")

    monkeypatch.setattr(MemoryFileSystem, "cat_file", refuse)
    folder = Folder.at("memory://me:SECRET@store/run")
    with pytest.raises(OSError, match="no answer") as raised:
        folder.read("a")
    assert "SECRET" not in f"{folder} {raised.value}"


@pytest.mark.parametrize("url", ["nosuch://me:SECRET@store/run", "simplecache::memory://run"])
def test_a_url_that_cannot_be_written_to_is_refused(url):
    with pytest.raises(ColocError, match="Cannot") as raised:
        Folder.at(url)
    assert "SECRET" not in str(raised.value)
