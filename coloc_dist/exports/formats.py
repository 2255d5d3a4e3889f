"""The layouts of an export. Each writes the boxes, and returns where the scenes' images go."""

import csv
import json
import re
from pathlib import Path
from xml.sax.saxutils import escape

import yaml

from coloc_dist.exports.images import image_names
from coloc_dist.exports.selection import Scene, scored_boxes
from coloc_dist.io.names import EXPORT_MARKER
from coloc_dist.store.results import Result
from coloc_dist.store.tables import CORNERS

# The first entry of an export is its folder of pictures.
YOLO_ENTRIES = ("images", "labels", "data.yaml")
VOC_ENTRIES = ("JPEGImages", "Annotations", "ImageSets")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_OWN_START = {
    "csv": rb"label,path,frame,rank,x0,y0,x1,y1,width,height,score\r\n",
    "coco": rb'{"info": {"description": "Model-labelled by coloc_dist"}',
    "yolo": rb"\d+( \d\.\d{7}){4}\r?\n",
    "voc": rb"<annotation>\r?\n  <folder>JPEGImages</folder>",
}


def is_export(format: str, to: Path) -> bool:
    """Whether what lies at `to` was written here, by its marker or by how its files begin."""
    files = [to] if to.is_file() else []
    if format in ("yolo", "voc"):
        pictures, boxes, _ = YOLO_ENTRIES if format == "yolo" else VOC_ENTRIES
        if (to / pictures / EXPORT_MARKER).exists():
            return True
        files = [*(to / boxes).rglob("*.txt" if format == "yolo" else "*.xml")]
    for file in files:
        with file.open("rb") as stream:
            if not re.match(_OWN_START[format], stream.read(100)):
                return False
    return bool(files)


def coco_entries(file: Path) -> tuple[str, str]:
    return f"{file.stem}-images", file.name


def write_coco(file: Path, scenes: list[Scene], labels: list[str]) -> list[Path]:
    folder = coco_entries(file)[0]
    images = [scene.image for scene in scenes]
    names = [f"{folder}/{name}" for name in image_names(images, own_extension=True)]
    (file.parent / folder).mkdir()
    categories = {label: number for number, label in enumerate(labels, 1)}
    boxes = ((number, *box) for number, scene in enumerate(scenes, 1) for box in scene.boxes())
    content = {
        "info": {"description": "Model-labelled by coloc_dist"},
        "licenses": [],
        "categories": [{"id": number, "name": label} for label, number in categories.items()],
        "images": [
            {"id": number, "file_name": name, "width": image.width, "height": image.height}
            for number, (name, image) in enumerate(zip(names, images, strict=True), 1)
        ],
        "annotations": [
            {
                "id": number,
                "image_id": image,
                "category_id": categories[label],
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "area": (x1 - x0) * (y1 - y0),
                "iscrowd": 0,
                "segmentation": [],
                "score": score,
            }
            for number, (image, label, (x0, y0, x1, y1), score) in enumerate(boxes, 1)
        ],
    }
    file.write_text(json.dumps(content), "utf-8")
    return [file.parent / name for name in names]


def write_yolo(
    folder: Path, scenes: list[Scene], labels: list[str], held_out: set[int]
) -> list[Path]:
    for kind in ("images", "labels"):
        for side in ("train", "val"):
            (folder / kind / side).mkdir(parents=True)
    images = [scene.image for scene in scenes]
    names = [
        f"{'val' if index in held_out else 'train'}/{name}"
        for index, name in enumerate(image_names(images, own_extension=False))
    ]
    codes = {label: code for code, label in enumerate(labels)}
    for scene, name in zip(scenes, names, strict=True):
        width, height = scene.image.width, scene.image.height
        lines = (
            f"{codes[label]} {(x0 + x1) / 2 / width:.7f} {(y0 + y1) / 2 / height:.7f}"
            f" {(x1 - x0) / width:.7f} {(y1 - y0) / height:.7f}\n"
            for label, (x0, y0, x1, y1), _ in scene.boxes()
        )
        (folder / f"labels/{name.rpartition('.')[0]}.txt").write_text("".join(lines), "utf-8")
    # With no `path`, the folders are relative to this file, so the export can be moved.
    content = {"train": "images/train", "val": "images/val", "names": dict(enumerate(labels))}
    (folder / "data.yaml").write_text(yaml.safe_dump(content, sort_keys=False), "utf-8")
    return [folder / f"images/{name}" for name in names]


def write_voc(folder: Path, scenes: list[Scene], held_out: set[int]) -> list[Path]:
    for name in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    images = [scene.image for scene in scenes]
    # VOC's loaders add `.jpg` to the words in ImageSets.
    stems = [name.rpartition(".")[0] for name in image_names(images, own_extension=False)]
    sets: dict[str, list[str]] = {"train": [], "val": [], "trainval": stems}
    for index, (scene, stem) in enumerate(zip(scenes, stems, strict=True)):
        (folder / f"Annotations/{stem}.xml").write_text(_voc_xml(scene, f"{stem}.jpg"), "utf-8")
        sets["val" if index in held_out else "train"].append(stem)
    for name, members in sets.items():
        lines = "".join(f"{stem}\n" for stem in members)
        (folder / f"ImageSets/Main/{name}.txt").write_text(lines, "utf-8")
    return [folder / f"JPEGImages/{stem}.jpg" for stem in stems]


def _voc_xml(scene: Scene, name: str) -> str:
    objects = "".join(
        f"  <object>\n    <name>{_xml_text(label)}</name>\n"
        "    <pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>\n"
        f"    <bndbox><xmin>{x0 + 1}</xmin><ymin>{y0 + 1}</ymin>"  # VOC counts from 1
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox>\n  </object>\n"
        for label, (x0, y0, x1, y1), _ in scene.boxes()
    )
    return (
        f"<annotation>\n  <folder>JPEGImages</folder>\n  <filename>{_xml_text(name)}</filename>\n"
        f"  <size><width>{scene.image.width}</width><height>{scene.image.height}</height>"
        f"<depth>3</depth></size>\n  <segmented>0</segmented>\n{objects}</annotation>\n"
    )


def _xml_text(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", text))


def write_csv(file: Path, classes: dict[str, list[Result]]) -> None:
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["label", "path", "frame", "rank", *CORNERS, "width", "height", "score"])
        for label, results in classes.items():
            for result in results:
                image = _no_formula(label), _no_formula(result.path), result.frame
                for rank, (box, score) in enumerate(scored_boxes(result)):
                    writer.writerow([*image, rank, *box, result.width, result.height, score])


def _no_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
