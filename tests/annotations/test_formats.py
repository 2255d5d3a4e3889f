"""Every format gives the same box: a dog at 10, 20, 50, 60 in a.jpg, which is 100 × 80."""

import io
import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from coloc_dist.annotations import read_truth
from coloc_dist.annotations.formats import FORMATS
from coloc_dist.errors import ColocError

BOX = [10, 20, 50, 60]


def voc(box=(11, 21, 50, 60), size=(100, 80), filename="a.jpg", extra=""):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*box)
    return (
        f"<annotation><filename>{filename}</filename>"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"<object><name> dog </name>{extra}<bndbox>{corners}</bndbox></object></annotation>"
    )


def coco(**changes):
    thing = {"image_id": 7, "category_id": 3, "bbox": [10, 20, 40, 40]}
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "x\\a.jpg", "width": 100, "height": 80}],
            "categories": [{"id": 1, "name": "cat"}, {"id": 3, "name": "dog"}],
            "annotations": [thing | changes, thing | {"iscrowd": 1}],
        }
    )


def png(pixels):
    Image.fromarray(pixels).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def mask(value, dtype=np.uint8):
    pixels = np.zeros((80, 100, *np.shape(value)), dtype)
    pixels[20:60, 10:50] = value
    return png(pixels)


def parquet(**columns):
    pq.write_table(pa.table({k: [v] for k, v in columns.items()}), data := io.BytesIO())
    return data.getvalue()


PART = "<part><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
YOLO = "1 0.3 0.5 0.4 0.5\n0 0.9 0.9 0.1 0.1\n"
REGION = {"x": 10, "y": 25, "width": 40, "height": 50, "rectanglelabels": ["dog"]}
UPLOAD = "/data/upload/1/0a1b2c3d-a.jpg"
PHOTO = png(np.random.default_rng(0).integers(0, 255, (80, 100), np.uint8))

SETS = {
    "voc": {"Annotations/a.xml": voc(extra=PART), "ImageSets/dog.txt": "a 1"},
    "imagenet": {"a.xml": voc((100, 120, 21, 41), (200, 160), "%s")},
    "voc without a size": {"a.xml": voc(size=(0, 0))},
    "voc under another name": {"0001.xml": voc()},
    "voc in utf-16": {"a.xml": voc().encode("utf-16")},
    "cvat": {
        "annotations.xml": '<annotations><image name="a.jpg" width="100" height="80">'
        '<box label="dog" xtl="10.0" ytl="20" xbr="50" ybr="60"/></image></annotations>'
    },
    "coco": {"instances.json": coco(), "captions.json": '{"images": [], "annotations": [1]}'},
    "label studio json": {
        "t.json": json.dumps(
            [{"data": {"image": UPLOAD}, "annotations": [{"result": [{"value": REGION}]}]}]
        )
    },
    "label studio csv": {
        "t.csv": 'image,label\n{},"{}"'.format(UPLOAD, json.dumps([REGION]).replace('"', '""'))
    },
    "label studio yolo": {
        "labels/0a1b2c3d-a.txt": YOLO,
        "classes.txt": "cat\ndog\n",
        "notes.json": '{"categories": []}',
    },
    "yolo": {"labels/train/a.txt": YOLO, "data.yaml": "names: [cat, dog]", "README.txt": "A b c"},
    "cvat yolo": {"obj_train_data/a.txt": YOLO, "obj.names": "cat\r\ndog", "train.txt": "a.jpg"},
    "yolo polygon": {"a.txt": "0 0.1 0.25 0.5 0.25 0.3 0.75"},
    "csv": {"t.csv": "path,label,x0,y0,x1,y1\na.jpg,dog,10,20,50,60", "m.csv": "path,label\nb,c"},
    "raccoon": {
        "t.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,160,dog,20,40,100,120"
    },
    "spreadsheet": {
        "t.csv": "\ufeffBoxes\n\nImage;X Min;Y Min;X Max;Y Max\nx\\a.jpg;10,0;20;50;60"
    },
    "three decimals": {"t.csv": "path,x0,y0,x1,y1\na.jpg,10.000,20.000,50.000,60.0"},
    "corner and size": {"t.tsv": "file\tx\ty\twidth\theight\na.jpg\t10\t20\t40\t40"},
    "fractions": {"t.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax\na,dog,0.1,0.5,0.25,0.75"},
    "kaggle": {"t.csv": "ImageId,PredictionString\na,cat 1 1 5 5 dog 10 20 50 60 "},
    "parquet": {"t.parquet": parquet(path="a.jpg", label="dog", x0=10, y0=20.0, x1=50, y1=60)},
    "mask": {"GroundTruth/a.png": mask(255), "a.png": PHOTO},
    "mask of ones": {"a_mask.png": mask(1)},
    "mask in 16 bits": {"a.png": mask(300, np.uint16)},
    "mask in alpha": {"a.png": mask((0, 0, 0, 255))},
    "cvat mask": {
        "SegmentationClass/a.png": mask((250, 50, 83)),
        "SegmentationObject/a.png": mask((128, 0, 0)),
        "labelmap.txt": "# label:color_rgb:parts:actions\ncat:128,0,0::\ndog:250,50,83::\n",
    },
}


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def dog(path, frame=None, name="a.jpg"):
    return read_truth(path).boxes("dog", f"/photos/{name}", frame, 100, 80)


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("packing", ["folder", "zip", "gztar"])
def test_every_format_gives_the_same_box(tmp_path, name, packing):
    path = written(tmp_path / "truth", SETS[name])
    if packing != "folder":
        path = shutil.make_archive(tmp_path / "packed", packing, path)
    np.testing.assert_allclose(dog(path), [BOX])


@pytest.mark.parametrize(("name", "file"), [("yolo", "data.yaml"), ("csv", "t.csv")])
def test_a_single_file(tmp_path, name, file):
    np.testing.assert_allclose(dog(written(tmp_path, SETS[name]) / file), [BOX])


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": "<annotation/>", "b.xml": voc()},
        {"a.txt": "", "b.txt": "0 0.5 0.5 0.1 0.1"},
        {"a.png": mask(0), "b.png": mask(255)},
        {"t.csv": "path,label,x0,y0,x1,y1\na.jpg,dog,,,,"},
    ],
)
def test_an_image_without_the_object(tmp_path, files):
    assert dog(written(tmp_path, files)).shape == (0, 4)


def test_cvat_tracks(tmp_path):
    box = '<box frame="{}" outside="{}" xtl="10" ytl="20" xbr="50" ybr="60"/>'
    track = f'<track label="dog">{box.format(4, 0)}{box.format(5, 1)}</track>'
    meta = "<meta><task><source>v.mp4</source></task></meta>"
    written(tmp_path, {"annotations.xml": f"<annotations>{meta}{track}</annotations>"})
    assert dog(tmp_path, 4, "v.mp4").tolist() == [BOX]
    assert len(dog(tmp_path, 5, "v.mp4")) == 0
    assert dog(tmp_path, 6, "v.mp4") is None


def test_labels_stay_text(tmp_path):
    table = "path,label,x0,y0,x1,y1\na,007,1,1,5,5\na,NA,1,1,5,5\na,'=1+1,1,1,5,5"
    assert read_truth(written(tmp_path / "a", {"t.csv": table})).labels == ["007", "NA", "=1+1"]
    files = {"a.txt": YOLO, "d.yaml": "names:\n  0: no\n  1: 007"}
    assert read_truth(written(tmp_path / "b", files)).labels == ["007", "no"]


BOMB = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><annotation>&b;</annotation>'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", BOMB, "a.xml: it defines XML entities"),
        ("a.xml", voc()[:-9], "a.xml: .*line 1"),
        ("a.xml", voc((1, 2, "nan", 4)), "'nan' is not a number"),
        ("t.json", coco(category_id=9), "category 9 is missing"),
        ("t.json", "[" * 100_000, "t.json"),
        ("a.txt", "0 30 40 40 40", "line 1: YOLO's coordinates are shares"),
        ("t.csv", "path,label,x0,y0,x1,y1\na,dog,1,2,3,four", "line 2: 'four' is not a number"),
        ("t.csv", "path,label\na,dog", "x0"),
        ("t.csv", 'path,x0,y0,x1,y1\na,1,2,"1,024",4', "line 2: 1,024 may be a fraction or thous"),
        ("t.csv", 'path,x0,y0,x1,y1\na,1.5,2,"1,024",4', "line 2: 1,024 may be a fraction"),
        ("t.csv", "path;x0;y0;x1;y1\na;1,5;2;1.024;4", "line 2: 1.024 may be a fraction"),
        ("t.csv", "path,frame,x0,y0,x1,y1\nv,,1,2,3,4\nv,1,1,2,3,4", "has no frame"),
        ("a.png", PHOTO, "holds no annotations"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_refused_in_one_line(tmp_path, name, content, cause):
    with pytest.raises(ColocError, match=cause) as error:
        read_truth(written(tmp_path, {name: content}) / name)
    assert "\n" not in str(error.value)


def test_an_oversize_file_is_refused(tmp_path):
    with (tmp_path / "a.xml").open("wb") as file:
        file.truncate(FORMATS[0].largest_file + 1)
    with pytest.raises(ColocError, match="limit"):
        read_truth(tmp_path)


def test_public_sets_agree_with_their_tables(shared_data):
    for xml, table, label, name, tolerance in [
        ("voc2007/Annotations", "voc2007/6x2-truth.csv", "aeroplane_left", "000032.jpg", 0),
        ("raccoon/annotations", "raccoon/raccoon_labels.csv", "images", "raccoon-1.jpg", 1),
    ]:
        size = (500, 281) if "voc" in xml else (650, 417)
        a, b = (read_truth(shared_data / p).boxes(label, name, None, *size) for p in (xml, table))
        assert len(a) and np.abs(a - b).max() <= tolerance
