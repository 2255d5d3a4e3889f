"""Reading truth in whichever format it has."""

import os
import re
from array import array
from collections.abc import Iterable

import numpy as np

from coloc_dist.annotations.annotation import ANY_LABEL, Annotation
from coloc_dist.annotations.formats import FORMATS
from coloc_dist.annotations.names import FOLDER_SEPARATOR
from coloc_dist.annotations.truth import EVERY_CLASS, NO_CLASS, NO_FRAME, ROW, Truth
from coloc_dist.annotations.yolo import YAML
from coloc_dist.errors import ColocError
from coloc_dist.io import exists, public, walk_files
from coloc_dist.io.storage import absolute

_EXPORTED_FRAME = re.compile(rf"(.+){FOLDER_SEPARATOR}frame(\d{{1,9}})\.\w+")
_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}(-|__)(?=[^/]+$)")  # Label Studio adds one


def read_truth(path: str | os.PathLike[str]) -> Truth:
    """Read an annotation file, or a folder or an archive of them."""
    path = root = absolute(path)
    formats = FORMATS
    if path.lower().endswith(YAML) and exists(path):  # YOLO's YAML stands for its folder
        root = path.rpartition("/")[0]
        formats = [format for format in FORMATS if path.lower().endswith(format.suffixes)]
    for format in formats:
        files = walk_files(root, format.suffixes, format.largest_file)
        truth = collect(format.read((public(file), data) for file, data in files))
        if truth.paths:
            return truth
    raise ColocError(
        f"{public(path)} holds no annotations. Give VOC XML, COCO JSON, YOLO, a table or masks."
    )


def collect(annotations: Iterable[Annotation]) -> Truth:
    """Pack annotations. Boxes are put right way round; empty and repeated ones are left out."""
    images: dict[str, int] = {}
    aliases: list[str] = []
    labels: dict[str, int] = {}
    keys, numbers = array("i"), array("d")
    for annotation in annotations:
        path, frame, alias = annotation.path, annotation.frame, annotation.alias
        if frame is None and (exported := _EXPORTED_FRAME.fullmatch(path)):
            path, frame, alias = exported[1], int(exported[2]), ""
        image = images.setdefault(path, len(images))
        if image == len(aliases):
            uploaded = _UPLOAD_PREFIX.sub("", path)
            alias = uploaded if uploaded != path else alias
            aliases.append(alias if _stem(alias) != _stem(path) else "")
        frame = NO_FRAME if frame is None else frame
        for label, box in annotation.boxes:
            code = labels.setdefault(label.strip() or ANY_LABEL, len(labels))
            keys.extend((image, frame, code, NO_CLASS if any(box) else code))
            numbers.extend((*box, *annotation.size))
        if not annotation.boxes:
            keys.extend((image, frame, NO_CLASS, NO_CLASS if annotation.unread else EVERY_CLASS))
            numbers.extend([0] * 6)
    rows = np.zeros(len(keys) // 4, ROW)
    rows["image"], rows["frame"], rows["label"], rows["lacks"] = np.reshape(keys, (-1, 4)).T
    values = np.reshape(numbers, (-1, 3, 2))
    rows["box"], rows["size"] = np.sort(values[:, :2], axis=1).reshape(-1, 4), values[:, 2]
    rows["label"][(values[:, 0] == values[:, 1]).any(axis=1)] = NO_CLASS
    frameless = rows["image"][(rows["frame"] == NO_FRAME) & (rows["label"] >= 0)]
    if len(mixed := np.intersect1d(frameless, rows["image"][rows["frame"] > 0])):
        raise ColocError(f"A box of the video {[*images][mixed[0]]} has no frame. Fill it in.")
    firsts = np.unique(rows.view(f"V{ROW.itemsize}"), return_index=True)[1]
    return Truth(list(images), aliases, list(labels), rows[np.sort(firsts)])


def _stem(path: str) -> str:
    return path.rpartition("/")[2].rsplit(".", 1)[0]
