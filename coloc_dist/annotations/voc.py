"""PASCAL VOC's XML, which ImageNet and labelImg also write. Corners count from 1, inclusively."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from coloc_dist.annotations.annotation import Annotation, Dataset, Writer, beside, number
from coloc_dist.annotations.documents import xml_size

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read(path: str, root: Element) -> Iterator[Annotation]:
    if root.tag != "annotation":
        return
    boxes = []
    for thing in root.findall("object"):
        # Only its own box: a person's head and hands have theirs under <part>.
        if (box := thing.find("bndbox")) is None:
            raise KeyError("an object's bndbox")
        x0, y0, x1, y1 = (number(box.findtext(tag)) for tag in ("xmin", "ymin", "xmax", "ymax"))
        corners = [min(x0, x1) - 1, min(y0, y1) - 1, max(x0, x1), max(y0, y1)]
        boxes.append((thing.findtext("name", ""), corners))
    # <filename> is often stale or a placeholder, so the XML file's own name comes first.
    name = root.findtext("filename", "")
    yield Annotation(path, boxes, xml_size(root.find("size")), alias=name and beside(path, name))


def write(folder: Path, dataset: Dataset) -> list[str]:
    for name in ("Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    sets: dict[str, list[str]] = {"train": [], "val": [], "trainval": []}
    for index, image in enumerate(dataset.images):
        stem = image.path.rpartition(".")[0]
        with open(f"{folder}/Annotations/{stem}.xml", "w", encoding="utf-8") as file:
            file.write(_xml(image, f"{stem}.jpg"))
        sets[dataset.side(index)].append(stem)
        sets["trainval"].append(stem)
    for name, stems in sets.items():
        lines = "".join(f"{stem}\n" for stem in stems)
        (folder / f"ImageSets/Main/{name}.txt").write_text(lines, "utf-8")
    # VOC's loaders add `.jpg` to the names in ImageSets, so a PNG becomes a JPEG too.
    return [f"{stem}.jpg" for stem in sets["trainval"]]


def _xml(image: Annotation, name: str) -> str:
    width, height = image.size
    objects = "".join(
        f"  <object>\n    <name>{_escaped(label)}</name>\n"
        "    <pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>\n"
        f"    <bndbox><xmin>{x0 + 1}</xmin><ymin>{y0 + 1}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox>\n  </object>\n"
        for label, (x0, y0, x1, y1) in image.boxes
    )
    return (
        f"<annotation>\n  <folder>JPEGImages</folder>\n  <filename>{_escaped(name)}</filename>\n"
        f"  <size><width>{width}</width><height>{height}</height>"
        f"<depth>3</depth></size>\n  <segmented>0</segmented>\n{objects}</annotation>\n"
    )


def _escaped(text: str) -> str:
    return html.escape(_NOT_XML.sub("\ufffd", text), quote=False)


WRITER = Writer(
    "voc",
    write,
    signature=rb"<annotation>\r?\n  <folder>JPEGImages</folder>",
    pictures="JPEGImages",
    entries=("Annotations", "ImageSets"),
    box_files="Annotations/**/*.xml",
)
