"""What a cache relies on: a result, or a plain `Unreadable`, follows from the fingerprint."""

import errno
from itertools import pairwise

import pytest
from PIL import Image

from coloc_dist.errors import Changed, Unreachable, Unreadable
from coloc_dist.io import (
    ClassSource,
    decode,
    fingerprint,
    frame_folders,
    list_items,
    read_bytes,
    read_pictures,
    split,
    storage,
)

KINDS = ["a.png", "a.zip/1.png", "a.mp4", "frames"]


def write(make, folder, name, cuts=(), length=30):
    frames = make.footage(length, cuts)
    files = [make.encode(Image.fromarray(frame)) for frame in frames]
    if name == "a.mp4":
        make.video(folder / name, frames, "mpeg4")  # x264 does not always give the same bytes
    elif name == "frames":
        make.files(folder / name, {f"{n}.png": data for n, data in enumerate(files)})
    elif name == "a.png":
        make.files(folder, {name: files[-1]})
    else:
        make.files(folder, {"a.zip": make.zip({"1.png": files[-1]})})
    return item_at(folder / name)


def item_at(path):
    (item,) = list_items(ClassSource.of("any", [path], frame_folders=True))
    return item


@pytest.mark.parametrize("name", KINDS)
def test_only_the_hashed_content_is_decoded(make, tmp_path, name):
    item = write(make, tmp_path, name)
    content, (span,) = fingerprint(item), split(item, 10, 9)

    def both():
        return decode(span, 32, content), read_pictures(item.path, span.frames, 32, content)

    write(make, tmp_path, name)  # the same bytes again
    assert all(map(list, both()))
    write(make, tmp_path, name, cuts=[5])
    for pictures in both():
        with pytest.raises(Changed):
            list(pictures)
    top = tmp_path / name.partition("/")[0]
    top.rename(tmp_path / "away")
    assert item_at(item.path).stamp == ""
    for pictures in both():
        with pytest.raises(Unreachable):
            list(pictures)
    (tmp_path / "away").rename(top)
    write(make, tmp_path, name)
    assert all(map(list, both()))


@pytest.mark.parametrize("name", KINDS[:3])
def test_a_file_that_was_ruined_after_hashing_has_changed(make, tmp_path, name):
    item = write(make, tmp_path, name)
    content, (span,) = fingerprint(item), split(item, 10, 9)
    assert read_bytes(item.path, fingerprint=content)
    (tmp_path / name.partition("/")[0]).write_bytes(b"PK\3\4")
    with pytest.raises(Changed):
        list(decode(span, 32, content))
    with pytest.raises(Changed):
        read_bytes(item.path, 1, content)


@pytest.mark.parametrize("ruined", [False, True])
def test_a_video_that_changes_while_it_is_decoded(make, tmp_path, ruined):
    item = write(make, tmp_path, "a.mp4")
    frames = range(40 if ruined else 30)  # those past the end fail
    pictures = read_pictures(item.path, frames, 32, fingerprint(item))
    next(pictures)
    write(make, tmp_path, "a.mp4", cuts=[5])
    with pytest.raises(Changed):
        list(pictures)


@pytest.mark.parametrize("name", KINDS[2:])
def test_spans_are_not_each_hashed_again(make, tmp_path, monkeypatch, name):
    item = write(make, tmp_path, name)
    content, spans = fingerprint(item), split(item, 10, 1)
    write(make, tmp_path, name)
    list(decode(spans[0], 32, content))
    monkeypatch.delattr(storage.Blob, "fingerprint")
    assert all(list(decode(span, 32, content)) for span in spans)


def test_a_frame_that_is_away_differs_from_one_that_is_always_missing(make, tmp_path):
    write(make, tmp_path, "frames")
    target = (tmp_path / "frames/10.png").rename(tmp_path / "target")
    (tmp_path / "frames/10.png").symlink_to(target)
    item = item_at(tmp_path / "frames")
    whole, (span,) = fingerprint(item), split(item, 10, 9)
    for remembered in (True, False):
        list(decode(span, 32, whole))
        if not remembered:
            frame_folders._known_hashes.cache_clear()
        target.rename(tmp_path / "away")
        with pytest.raises(Unreachable):
            list(decode(span, 32, whole))
        (tmp_path / "away").rename(target)

    target.rename(tmp_path / "away")
    assert item_at(item.path).stamp == ""
    lacking, found = fingerprint(item), []
    with pytest.raises(Unreadable, match=r"frame 10: 10\.png: no such file") as error:
        found.extend(picture.frame for picture in decode(span, 32, lacking))
    assert (found, error.type) == ([0, 20], Unreadable)
    (tmp_path / "away").rename(target)
    with pytest.raises(Changed):
        list(decode(span, 32, lacking))


@pytest.mark.parametrize("name", ["a.mp4", "a.zip", "a.tar.gz"])
def test_a_refusal_at_any_read_is_not_damage_and_is_not_remembered(
    make, tmp_path, monkeypatch, name
):
    clip = make.video(tmp_path / "clip.mp4", make.footage(12)).read_bytes()
    members = {"in.tar": make.tar({"1.png": make.png(), "2.mp4": clip})}
    data = {"a.mp4": clip, "a.zip": make.zip(members), "a.tar.gz": make.tar(members, "gz")}[name]
    read, left = storage.Handle.read, 0

    def refuse_once(handle, offset, count):
        nonlocal left
        if (left := left - 1) == -1:
            raise storage._blame(name, OSError(errno.EACCES, ""))
        return read(handle, offset, count)

    def pictures(path):
        item = item_at(path)
        content = fingerprint(item)
        return [each for span in split(item, 10, 9) for each in decode(span, 32, content)]

    monkeypatch.setattr(storage.Handle, "read", refuse_once)
    for good_reads in range(200):
        path = make.files(tmp_path / str(good_reads), {name: data}) / name
        path, left = path if name == "a.mp4" else path / "in.tar/2.mp4", good_reads
        try:
            assert len(pictures(path)) == 2
        except Unreachable:
            assert len(pictures(path)) == 2
        if left >= 0:
            break
    assert 0 < good_reads < 199


def test_an_empty_folder_may_be_a_disk_that_is_not_mounted(tmp_path):
    item = item_at(tmp_path)
    assert item.stamp == ""
    with pytest.raises(Unreachable):
        fingerprint(item)


@pytest.mark.parametrize("name", KINDS[2:])
def test_extra_frames_join_one_span_and_cuts_stay_right(make, tmp_path, name):
    cuts = [13, 37, 63]
    item = write(make, tmp_path, name, cuts, length=68)
    plain, spans = split(item, 10, 2), split(item, 10, 2, [15, 66, 20, 68, 15, -1])
    assert [list(span.frames) for span in spans] == [[0, 10], [15, 20, 30], [40, 50], [60, 66]]
    same = [old.key("f") == new.key("f") for old, new in zip(plain, spans, strict=True)]
    assert same == [True, False, True, False]
    pictures = [picture for span in spans for picture in decode(span, 32)]
    assert [p.frame for p in pictures if p.after_cut] == [15, 40, 66]
    assert all(a.frame < b.frame for a, b in pairwise(pictures))
    # Frame 60 alone follows frame 30 or frame 50, with or without a cut between.
    assert split(item, 30, 1)[-1].key("f") != plain[-1].key("f")
