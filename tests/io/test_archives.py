import bz2
import io
import lzma
import struct
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pytest

from coloc_dist.errors import ColocError, Unreadable
from coloc_dist.io import (
    ClassSource,
    archives,
    find_classes,
    fingerprint,
    list_items,
    read_bytes,
    walk_files,
)

NAMES = ["a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz", "a.ZIP", "stored.zip"]
MEMBERS = {f"é {n}/{n}.png": np.random.default_rng(n).bytes(3000) for n in range(8)}


def pack(make, name, members=MEMBERS):
    if name.lower().endswith("zip"):
        return make.zip(members, zipfile.ZIP_STORED if "stored" in name else zipfile.ZIP_DEFLATED)
    return make.tar(members, name.partition("tar")[2].lstrip("."))


def items_of(path):
    return list_items(ClassSource.of("any", [path]))


def outcome(item):
    try:
        fingerprint(item)
        return read_bytes(item.path)
    except Unreadable as error:
        return str(error)


@pytest.mark.parametrize("memory_bytes", [100, 1 << 20])
@pytest.mark.parametrize("name", NAMES)
def test_members_are_read_in_any_order_from_one_index(
    make, tmp_path, monkeypatch, name, memory_bytes
):
    monkeypatch.setattr(archives, "MEMORY_BYTES", memory_bytes)
    make.files(tmp_path, {name: pack(make, name)})
    items = items_of(tmp_path / name)
    monkeypatch.delattr(archives.Archive, "__init__")
    found = {item.path: outcome(item) for item in reversed(items)}
    assert found == {f"{tmp_path}/{name}/{member}": data for member, data in MEMBERS.items()}


def test_a_changed_archive_is_noticed(make, tmp_path):
    make.files(tmp_path, {"a.tar": make.tar({"b.zip": make.zip({"1.png": b"old"})})})
    (before,) = items_of(tmp_path)
    assert outcome(before) == b"old"
    members = {"padding.txt": bytes(20_000), "b.zip": make.zip({"1.png": b"new"})}
    make.files(tmp_path, {"a.tar": make.tar(members)})
    assert outcome(before) == b"new"
    assert items_of(tmp_path)[0].stamp != before.stamp


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tar.xz", "a.ZIP"])
def test_a_damaged_archive_gives_what_it_can_and_says_so(make, tmp_path, name):
    data = pack(make, name)
    make.files(tmp_path, {name: data[: len(data) // 2]})
    reason, *contents = map(outcome, items_of(tmp_path))
    assert "damaged archive" in reason
    whole = [content for content in contents if isinstance(content, bytes)]
    assert whole == list(MEMBERS.values())[: len(whole)]
    assert len(whole) >= (0 if name == "a.ZIP" else 3)
    assert all("archive ends" in content for content in contents[len(whole) :])


def test_a_broken_header_is_not_taken_for_the_end(make, tmp_path):
    data = make.tar({"1.png": b"x", "2.png": b"y"}).replace(b"2.png", b"?????")
    reason, first = map(outcome, items_of(make.files(tmp_path, {"a.tar": data})))
    assert (reason, first) == ("damaged archive: it breaks off part-way", b"x")


def test_a_damaged_archive_of_classes_is_reported(make, tmp_path):
    inner = make.tar(MEMBERS)
    data = make.tar({f"n{n}.tar": inner for n in range(4)})
    make.files(tmp_path, {"train.tar": data[: len(data) * 3 // 8]})
    found = {each.label: list_items(each) for each in find_classes([tmp_path / "train.tar"])}
    assert {label: len(items) for label, items in found.items()} == {"n0": 8, "n1": 1, "train": 1}
    assert "damaged archive" in outcome(found["train"][0])


def test_a_bad_checksum_or_a_password_costs_one_member(make, tmp_path):
    members = {"1.png": b"first", "2.png": b"second", "3.png": b"third"}
    data = bytearray(make.zip(members, zipfile.ZIP_STORED).replace(b"second", b"SECOND"))
    data[data.index(b"PK\1\2") + 8] |= 1
    locked, altered, whole = map(outcome, items_of(make.files(tmp_path, {"a.zip": data})))
    assert ("password" in locked, "CRC" in altered, whole) == (True, True, b"third")


def test_links_in_a_tar_lead_only_to_its_members(make, tmp_path):
    links = {"early.png": "x/1.png", "x/hard.png": "x/1.png", "out.png": f"{tmp_path}/own.png"}
    with tarfile.open(make.files(tmp_path, ["own.png"]) / "a.tar", "w") as tar:
        for name, target in links.items():
            info = tarfile.TarInfo(name)
            info.type, info.linkname = (
                tarfile.LNKTYPE if "hard" in name else tarfile.SYMTYPE,
                target,
            )
            tar.addfile(info)
        info = tarfile.TarInfo("../x/1.png")
        info.size = 1
        tar.addfile(info, io.BytesIO(b"1"))
    found = list(map(outcome, items_of(tmp_path / "a.tar")))
    assert found == [b"1", "no such file in the archive", b"1", b"1"]


def test_the_limits_on_nesting_and_expansion(make, tmp_path, monkeypatch):
    data = make.zip({"1.png": b"x"})
    for _ in range(3):
        data = make.zip({"1.png": b"x", "more.zip": data})
    found = list(map(outcome, items_of(make.files(tmp_path / "deep", {"a.zip": data}))))
    assert found == [b"x", b"x", b"x", "archives are nested more than 3 deep"]

    monkeypatch.setattr(archives, "FREE_BYTES", 1000)
    for name in ("a.tar.gz", "a.ZIP"):
        make.files(tmp_path, {name: pack(make, name, {"1.png": bytes(3_000_000)})})
        assert list(map(outcome, items_of(tmp_path / name))) == [
            "unpacks to over 200 times its size"
        ]


def test_walk_files_goes_through_folders_and_nested_archives(make, tmp_path):
    inner = make.tar({"Annotations/1.XML": b"one", "Annotations/._1.xml": b"", "1.txt": b""}, "gz")
    make.files(tmp_path, {"all.tar.gz": make.tar({"n1.tar.gz": inner}, "gz"), "x/2.xml": b"two"})
    expected = {
        f"{tmp_path}/all.tar.gz/n1.tar.gz/Annotations/1.XML": b"one",
        f"{tmp_path}/x/2.xml": b"two",
    }
    assert dict(walk_files(tmp_path, [".xml"])) == expected
    for path, content in expected.items():
        assert list(walk_files(path, [".xml"])) == [(path, content)]


def test_walk_files_passes_over_no_fault(make, tmp_path):
    make.files(tmp_path, {"big.xml": bytes(2 << 20), "broken.zip": b"PK\3\4"})
    for name, message in {
        "big.xml": "limit of 1 MB",
        "broken.zip": "damaged",
        "x": "no such",
    }.items():
        with pytest.raises(ColocError, match=f"{name}.*{message}"):
            list(walk_files(tmp_path / name, [".xml"], limit=1 << 20))


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["a.tar", "a.zip"])
def test_members_with_one_name_are_all_read(make, tmp_path, name):
    class Members:
        def items(self):
            return [("x/1.png", b"a"), ("x/1.png", b"b"), ("./x/1.png", b"c"), ("x/1~1.png", b"d")]

    items = items_of(make.files(tmp_path, {name: pack(make, name, Members())}))
    assert sorted(map(outcome, items)) == [b"a", b"b", b"c", b"d"]
    assert read_bytes(f"{tmp_path}/{name}/x/1.png") == b"c"


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_that_understates_its_size_is_refused_in_bounded_memory(make, tmp_path, method):
    sound = {"2.png": np.random.default_rng(0).bytes(5000) * 500, "3.png": b""}
    data = bytearray(make.zip({"1.png": bytes(40 << 20), **sound}, method))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, 1000)
    bomb, *others = items_of(make.files(tmp_path, {"a.zip": data}))
    tracemalloc.start()
    reason, peak = outcome(bomb), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ("CRC" in reason, peak < 20 << 20) == (True, True)
    assert list(map(outcome, others)) == list(sound.values())


def test_a_bomb_gains_nothing_by_many_members_or_by_nesting(make, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "FREE_BYTES", 300_000)
    many = make.zip({f"{n}.png": bytes(250_000) for n in range(4)}, zipfile.ZIP_BZIP2)
    inner = make.zip({"1.png": bytes(1_000_000), "padding.txt": b""}) + bytes(50_000)
    make.files(tmp_path, {"many.zip": many, "nested.zip": make.zip({"in.zip": inner})})
    assert set(map(outcome, items_of(tmp_path))) == {"unpacks to over 200 times its size"}


@pytest.mark.parametrize("module", [bz2, lzma])
def test_a_tar_may_be_compressed_in_several_streams(make, tmp_path, module):
    data = make.tar(MEMBERS)
    packed = module.compress(data[:5000]) + module.compress(data[5000:]) + bytes(8)
    items = items_of(make.files(tmp_path, {"a.txz": packed}))
    assert list(map(outcome, items)) == list(MEMBERS.values())


def test_a_huge_tar_header_is_not_read(make, tmp_path):
    make.files(tmp_path, {"a.tgz": make.tar({"1.png": b"x", "a" * (5 << 20): b""}, "gz")})
    assert list(map(outcome, items_of(tmp_path))) == ["damaged archive: a header is too long", b"x"]
