import os
import pickle

import pyarrow as pa
import pytest

from coloc_dist.errors import ColocError, Unreadable
from coloc_dist.io import (
    ClassSource,
    archives,
    decode,
    exists,
    find_classes,
    fingerprint,
    list_items,
    read_bytes,
    split,
)
from coloc_dist.io.names import EXPORT_MARKER


def layout(base, *sources, **options):
    """Each label's paths, relative to `base`."""
    classes = find_classes([base / source for source in sources or [""]], **options)
    assert all(exists(found.probe) and found.size > 0 for found in classes)
    return {
        found.label: [os.path.relpath(item.path, base) for item in list_items(found)]
        for found in pickle.loads(pickle.dumps(classes))
    }


def test_a_folder_of_images_is_one_class(make, tmp_path):
    make.files(tmp_path / "red fox", ["b.JPG", "a.png", "more/狐.webp", "no suffix"])
    expected = ["red fox/a.png", "red fox/b.JPG", "red fox/more/狐.webp", "red fox/no suffix"]
    assert layout(tmp_path, "red fox") == {"red fox": expected}


def test_folders_and_archives_are_classes_and_labels_merge(make, tmp_path):
    make.files(tmp_path, ["a/dog/deep/1.png", "a/007/1.png", "b/dog/2.png", "cat.png"])
    make.files(tmp_path, {"a/cat.tar.gz": make.tar({"./x/1.png": make.png()}, "gz")})
    assert layout(tmp_path, "a", "b", "cat.png", "b/dog") == {
        "007": ["a/007/1.png"],
        "cat": ["a/cat.tar.gz/x/1.png", "cat.png"],
        "dog": ["a/dog/deep/1.png", "b/dog/2.png"],
    }


def test_class_archives_are_not_opened_to_find_the_classes(make, tmp_path, monkeypatch):
    make.files(tmp_path, {f"n{n}.tar": make.tar({"1.png": make.png()}) for n in range(3)})
    monkeypatch.delattr(archives.Archive, "__init__")
    assert [found.label for found in find_classes([tmp_path])] == ["n0", "n1", "n2"]


def test_a_single_archive(make, tmp_path):
    image = make.png()
    inner = make.tar({"1.JPEG": image})
    files = {
        "cats.zip": make.zip({"photos/1.png": image, "__MACOSX/photos/._1.png": b"x"}),
        "pets.zip": make.zip({"pets/cat/1.png": image, "pets\\dog\\1.png": image}),
        "train.tar": make.tar({"n01.tar": inner, "n02.tar": inner}),
    }
    assert layout(make.files(tmp_path, files), *files) == {
        "cat": ["pets.zip/pets/cat/1.png"],
        "cats": ["cats.zip/photos/1.png"],
        "dog": ["pets.zip/pets/dog/1.png"],
        "n01": ["train.tar/n01.tar/1.JPEG"],
        "n02": ["train.tar/n02.tar/1.JPEG"],
    }


def test_a_stray_image_does_not_merge_classes(make, tmp_path):
    make.files(tmp_path, ["cover.png", "cat/1.png", "dog/1.png"])
    with pytest.raises(ColocError, match=r"one class or 2.*cover\.png.*manifest"):
        find_classes([tmp_path])
    make.files(tmp_path, ["second.png"])
    assert [len(paths) for paths in layout(tmp_path).values()] == [4]


def test_litter_annotations_and_results_are_passed_over(make, tmp_path):
    quiet = [".DS_Store", "._1.png", "Thumbs.db", "1.xml", "1.txt", ".git/x.png", "LICENSE"]
    results = ["old/run.json", "old/boxes.parquet/a", "old/x.png", "new/x.png"]
    inside = ["1.png", ".2.png", "3.cr2", "4.odd", "GroundTruth/1.png", *quiet, *results]
    make.files(tmp_path, [*quiet, *results, *(f"cat/{name}" for name in inside)])
    make.files(tmp_path, {"Makefile": b"all:", "labels/1.txt": b""})
    exclude = [str(tmp_path / "new"), str(tmp_path / "cat" / "new")]
    expected = ["cat/.2.png", "cat/1.png", "cat/3.cr2", "cat/4.odd"]
    assert layout(tmp_path, exclude=exclude) == {"cat": expected}


def test_links_are_followed_but_loops_are_not(make, tmp_path):
    make.files(tmp_path, ["set/cat/real/1.png", "set/dog/1.png", "elsewhere/2.png"])
    cat = tmp_path / "set" / "cat"
    links = {"alias": "real", "up": "..", "real/loop": "..", "out": "../../elsewhere"}
    links |= {"../again": ".", "gone.png": "nowhere", "self.png": "self.png"}
    for name, target in links.items():
        (cat / name).symlink_to(target)
    expected = [f"set/cat/{name}" for name in ("gone.png", "out/2.png", "real/1.png", "self.png")]
    assert layout(tmp_path, "set") == {"cat": expected, "dog": ["set/dog/1.png"]}


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("missing.png", "no such file"),
        ("missing.tar", "no such file"),
        ("missing.tar/1.png", "no such file"),
        ("missing.mp4", "no such file"),
        ("empty.mp4", "empty file"),
        ("pipe.png", "not a regular file"),
        ("bare", "holds no images or videos"),
        ("notes.zip", "holds no images or videos"),
        ("text.tar", "damaged archive"),
    ],
)
def test_what_cannot_be_read_is_an_item_with_a_reason(make, tmp_path, name, reason):
    files = {"empty.mp4": b"", "notes.zip": make.zip({"a.xml": b""}), "text.tar": b"hello"}
    make.files(tmp_path, {**files, "bare/a.xml": b""})
    os.mkfifo(tmp_path / "pipe.png")
    (item,) = list_items(ClassSource.of("any", [tmp_path / name]))
    assert item.path == str(tmp_path / name)
    with pytest.raises(Unreadable, match=reason):
        list(decode(split(item, 10, 10)[0], 32))


def test_names_that_are_not_utf8_become_text_and_still_open(make, tmp_path):
    names = [os.fsdecode(b"caf\xe9/\xff.png"), os.fsdecode(b"caf\xe9/\\xff.png")]
    try:
        make.files(tmp_path, names)
    except OSError:
        pytest.skip("this file system allows only UTF-8 names")
    (found,) = find_classes([tmp_path])
    paths = pa.array([item.path for item in list_items(found)]).to_pylist()
    assert found.label == r"caf\xe9"
    assert {read_bytes(path) for path in paths} == {make.png(0), make.png(1)}


def test_a_change_shows_in_the_stamp_and_copies_share_a_fingerprint(make, tmp_path):
    make.files(tmp_path, {"1.png": b"same", "2.png": b"same"})
    source = ClassSource.of("any", [tmp_path])
    first, second = list_items(source)
    assert fingerprint(first) == fingerprint(second)
    times = os.stat(first.path)
    while os.stat(first.path).st_ctime_ns == times.st_ctime_ns:  # the clock ticks coarsely
        make.files(tmp_path, {"1.png": b"else"})
        os.utime(first.path, ns=(times.st_atime_ns, times.st_mtime_ns))
    changed, unchanged = list_items(source)
    assert (changed.stamp != first.stamp, unchanged) == (True, second)
    assert fingerprint(changed) != fingerprint(second)


def test_frame_folders(make, tmp_path):
    make.files(tmp_path, ["car/a/1.png", "car/a/2.png", "car/b/1.png", "dog/data/shots/1/1.png"])
    cars = {"car": ["car/a", "car/b"]}
    assert layout(tmp_path, frame_folders=True) == {**cars, "dog": ["dog/data/shots/1"]}
    assert layout(tmp_path, "car", frame_folders=True) == cars
    assert layout(tmp_path, "car/a", frame_folders=True) == {"a": ["car/a"]}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "no such file"),
        ("empty", "holds no images or videos"),
        ("book.xlsx", "not an image, a video, an archive or a manifest"),
        ("broken.zip", "damaged archive"),
    ],
)
def test_a_bad_source_is_named(make, tmp_path, name, message):
    make.files(tmp_path, {"empty/a.xml": b"", "book.xlsx": b"PK", "broken.zip": b"PK\3\4"})
    with pytest.raises(ColocError, match=f"{name}.*{message}"):
        find_classes([tmp_path / name])


def test_a_manifest(make, tmp_path):
    make.files(tmp_path, ["photos/1.png", "clip/1.png", "more/1.png"])
    make.files(tmp_path, {"a.tar": make.tar({"1.png": make.png()})})
    rows = f"""path,label,frame_folder
        ..\\photos\\1.png,007
        ../photos/./1.png,007
        {tmp_path}/photos/1.png,NA
        gone.png,NA
        ../a.tar/1.png,NA
        ../clip/,video,TRUE
        ../more,video,no"""
    make.files(tmp_path, {"lists/all.csv": rows.encode()})
    (tmp_path / "more" / "link").symlink_to("../lists")
    assert layout(tmp_path, "lists/all.csv") == {
        "007": ["photos/1.png"],
        "NA": ["a.tar/1.png", "lists/gone.png", "photos/1.png"],
        "video": ["clip", "more/1.png"],
    }
    assert layout(tmp_path, "more/link/all.csv")["007"] == ["photos/1.png"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\n", "no rows"),
        ("path,label\na.png,cat\nb.png,\n", "line 3 has no label"),
        ("path,label\n,cat\n", "line 2 has no path"),
        ("path,label,frame_folder\na,cat,perhaps\n", "line 2 has frame_folder 'perhaps'"),
    ],
)
def test_a_bad_manifest_names_the_line(tmp_path, text, message):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(ColocError, match=message):
        find_classes([tmp_path / "list.csv"])


def reasons(base):
    """Why each class's items cannot be read; `""` for those that can."""

    def reason(item):
        try:
            fingerprint(item)
            list(decode(split(item, 10, 10)[0], 32))
        except Unreadable as error:
            return str(error)
        return ""

    layout(base)
    return {found.label: [*map(reason, list_items(found))] for found in find_classes([base])}


def test_a_class_that_cannot_be_read_is_listed_with_its_reason(make, tmp_path):
    unread = ["bus.7z", "van.tar.zst", "bird/1.tga", "scan/deep/1.xyz", "paper.pdf", "labels/1.txt"]
    make.files(tmp_path, {"cat/1.png": make.png(), **dict.fromkeys(unread, b"?")})
    for name in ("st. bernard", "fox.zip"):
        (tmp_path / name).symlink_to("unmounted")
    packed = ["only zip and tar archives can be opened: unpack this one"]
    assert reasons(tmp_path) == {
        "cat": [""],
        **dict.fromkeys(["bus", "van"], packed),
        **{key: ["not an image in a supported format"] for key in ["bird", "scan"]},
        **{key: ["no such file"] for key in ["st. bernard", "fox"]},
    }


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("cat/1.jpg annotations/1.jpg", {"cat": [""], "annotations": [""]}),
        ("cat/1.jpg cat/Annotations/2.jpg", {"cat": ["", ""]}),
        ("cat/1.jpg Annotations/1.xml Annotations/n01/2", {"cat": [""]}),
        ("cat/1.jpg cat/GroundTruth/1.png", {"cat": [""]}),
        ("JPEGImages/1.jpg SegmentationClass/1.png Annotations/a/1.png", {"JPEGImages": [""]}),
        ("images/1.jpg annotations/trimaps/1.png", {"images": [""]}),
        ("cat/1.png annotations/1.png", {"cat": [""], "annotations": ["named like"]}),
        ("cat/1.jpg cat/GroundTruth/2.png", {"cat": ["", "named like"]}),
    ],
)
def test_a_folder_named_like_truth_is_judged_by_what_it_holds(make, tmp_path, names, expected):
    found = reasons(make.files(tmp_path, names.split()))
    assert {label: [why[:10] for why in each] for label, each in found.items()} == expected


def test_an_export_is_input_only_where_it_is_named(make, tmp_path):
    folders = ["dataset/images", "index-files", "cat/boxes-images"]
    make.files(tmp_path, ["cat/1.png", "dataset/images/train/1.png", "index-files/1.png"])
    make.files(tmp_path, ["cat/boxes-images/1.png", "dataset/labels/1.txt", "dataset/data.yaml"])
    make.files(tmp_path, {f"{folder}/{EXPORT_MARKER}": b"" for folder in folders})
    assert layout(tmp_path) == layout(tmp_path, "cat") == {"cat": ["cat/1.png"]}
    assert layout(tmp_path, "index-files") == {"index-files": ["index-files/1.png"]}
    for source in ("dataset", "dataset/images"):
        assert [*layout(tmp_path, source).values()] == [["dataset/images/train/1.png"]]
        assert fingerprint(*list_items(ClassSource.of("any", [tmp_path / source])))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Train/cat/1 Train/dog/1 VALID/cat/2 test/cat/3", {"cat": 3, "dog": 1}),
        ("train/train/1 train/bus/1 val/train/2", {"bus": 1, "train": 2}),
        ("train/cat/1 test/2", {"cat": 1, "test": 1}),
        ("train/cat/1 validation/cat/2 more/3", {"cat": 2, "more": 1}),
        ("train/steam/1 train/diesel/1 bus/1", {"bus": 1, "train": 2}),
    ],
)
def test_splits_are_not_classes(make, tmp_path, names, expected):
    files = {f"{name}.png": make.png() for name in names.split()}
    make.files(tmp_path / "set", files)
    make.files(tmp_path, {"set.zip": make.zip({f"set/{n}": data for n, data in files.items()})})
    for source in ("set", "set.zip"):
        assert {label: len(each) for label, each in layout(tmp_path, source).items()} == expected
