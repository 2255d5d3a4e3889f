"""Classes from a table of paths and labels."""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coloc_dist.errors import ColocError
from coloc_dist.io.credentials import public
from coloc_dist.io.listing import PROBE_TRIES, ClassSource, choose_probe, pack
from coloc_dist.io.names import as_system, as_text, is_url, is_web, split_query
from coloc_dist.io.storage import absolute
from coloc_dist.io.tables import read_table

REQUIRED = {
    "path": ["file path", "image path", "file name", "file", "image", "video", "url"],
    "label": ["class", "class name", "category"],
}
OPTIONAL = {"frame_folder": ["frame_folders"]}
_ANSWERS = dict.fromkeys(["true", "yes", "1"], True) | dict.fromkeys(["false", "no", "0"], False)
_SIGNS_ONE_FILE = re.compile(r"^(?!.*[?&]Policy=).*Signature=|[?&]sr=b(&|$)")


def read_manifest(path: str, frame_folders: bool) -> list[ClassSource]:
    """A class for each label. `frame_folders` holds for the rows that do not say."""
    table = read_table(as_system(path), REQUIRED, OPTIONAL, plain_spaces=["label"])
    resolve, path = _resolver(path), public(path)
    if not len(table):
        raise ColocError(f"{path} has no rows. List a path and a label on each line.")
    for name in REQUIRED:
        if (row := pc.index(table[name], "").as_py()) >= 0:
            line = table["line"][row]
            raise ColocError(f"{path}: line {line} has no {name}. Fill it in or remove the line.")
    frames = _declared_frames(table, path, frame_folders)
    cells = table["path"].combine_chunks()
    labels = table["label"].combine_chunks().dictionary_encode()
    # One probe serves the whole manifest, since each try may be a request over the network.
    spread = cells[:: 1 + len(cells) // PROBE_TRIES].to_pylist()
    probe = choose_probe([resolve(cell) for cell in spread])
    numbers = labels.indices.to_numpy()
    groups = np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])
    classes = []
    for label, rows in zip(labels.dictionary.to_pylist(), groups, strict=True):
        paths = map(resolve, cells.take(rows).to_pylist())
        roots = list(zip(paths, frames.take(rows).to_pylist(), strict=True))
        classes.append(ClassSource(label, len(roots), probe, pack(roots)))
    return classes


def _declared_frames(table: pa.Table, path: str, default: bool) -> pa.Array:
    if "frame_folder" not in table.column_names:
        return pa.repeat(default, len(table))
    answers = _ANSWERS | {"": default}
    cells = table["frame_folder"]
    choices = pc.index_in(pc.utf8_lower(cells), pa.array(list(answers)))
    if (row := pc.index(choices.is_null(), True).as_py()) >= 0:
        raise ColocError(
            f"{path}: line {table['line'][row]} has frame_folder {cells[row].as_py()!r}. "
            "Write true or false."
        )
    return pa.array(list(answers.values())).take(choices.combine_chunks())


def _resolver(manifest: str) -> Callable[[str], str]:
    """Make the function from a cell to an absolute path. Rows share folders, resolved once."""
    bare, query = split_query(manifest)
    base = bare.rpartition("/")[0]
    # A token for the manifest's folder serves its relative rows. A signature of one file does not.
    if public(manifest).endswith(query) or _SIGNS_ONE_FILE.search(query):
        query = ""

    @lru_cache(4096)
    def locate(path: str) -> str:
        if is_url(path) or re.match(r"/|~/|[A-Za-z]:/", path):
            return absolute(path).rstrip("/")
        if not is_url(base):
            return absolute(f"{as_system(base)}/{path}/").rstrip("/")
        scheme, _, host, folder = f"{base}/".split("/", 3)
        key = posixpath.normpath("/" + f"{folder}{path}".lstrip("/"))
        return f"{scheme}//{host}{key}".rstrip("/")

    def resolve(cell: str) -> str:
        if is_web(cell):
            return absolute(cell)
        cell = cell.replace("\\", "/")
        cell, mark, own = cell.partition("?") if is_web(base) else (cell, "", "")
        folder, slash, name = cell.rpartition("/")
        is_folder = name in ("", ".", "..")
        path = locate(cell) if is_folder else f"{locate(folder + slash)}/{as_text(name)}"
        return path + (mark + own or query) if is_web(path) else path

    return resolve
