"""Finding an image among annotations that were made in another folder, or on another machine."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

import numpy as np

from coloc_dist.io.names import EXTENSIONS

FOLDER_SEPARATOR = "---"
"""Stands for `/` in the flat file names of an export, so that corrections find their way back."""
MAX_NAMESAKES = 64
"""More namesakes than this are not told apart: it keeps a look-up's cost bounded."""

_KNOWN = [*(it for role in ("image", "video", "archive") for it in EXTENSIONS[role]), "xml", "txt"]
_EXTENSIONS = re.compile(rf"(\.({'|'.join(map(re.escape, _KNOWN))}))+$")
# Data sets keep images and annotations side by side under these, so they identify nothing.
_SIDE_FOLDERS = re.compile(r"annotations?|labels?|(jpeg)?images?|groundtruth|masks?|xmls?|\.?")


def fold(text: str) -> str:
    """Text without what file systems and upload forms change: case, composition and spaces."""
    return unicodedata.normalize("NFKC", text).casefold().replace(" ", "_")


def file_name(path: str) -> str:
    return path.rpartition("/")[2].rpartition(FOLDER_SEPARATOR)[2]


def _tail(path: str) -> str:
    """A path read backwards, so that paths with a common ending sort together.

    >>> _tail("VOC/JPEGImages/Red Fox.JPG"), _tail("VOC/Annotations/red fox.xml")
    ('red_fox/voc/', 'red_fox/voc/')
    """
    folder, _, name = path.replace(FOLDER_SEPARATOR, "/").rpartition("/")
    return f"{_EXTENSIONS.sub('', fold(name))}/{_folder_tail(folder)}"


@lru_cache(maxsize=256)
def _folder_tail(folder: str) -> str:
    parts = (_EXTENSIONS.sub("", part) for part in reversed(fold(folder).split("/")))
    return "".join(f"{part}/" for part in parts if not _SIDE_FOLDERS.fullmatch(part))


def common_start(*paths: Sequence[str]) -> int:
    """How many leading parts the paths share."""
    return len([*takewhile(lambda parts: len({*parts}) == 1, zip(*paths, strict=False))])


class Names:
    """An index of paths by their endings. Empty paths are left out."""

    def __init__(self, paths: Sequence[str]) -> None:
        tails = [_tail(path) if path else "" for path in paths]
        order = sorted((i for i, path in enumerate(paths) if path), key=tails.__getitem__)
        self.tails = [tails[i] for i in order]
        self.order = np.array(order, np.int32)

    def nearest(self, path: str) -> tuple[int, dict[int, str]]:
        """The paths that share the longest ending with `path`, which is at least its stem.

        Returns how many parts they share, and for each its index and its first folder that differs.

        >>> Names(["a/x/1.xml", "b/y/1.xml", "2.xml"]).nearest("/home/y/1.jpg")
        (2, {1: 'b'})
        """
        own = _tail(path)
        at = bisect_left(self.tails, own)
        neighbours = self.tails[max(at - 1, 0) : at + 1]
        parts = own.split("/")[:-1]
        depth = max((common_start(parts, other.split("/")) for other in neighbours), default=0)
        shared = "".join(f"{part}/" for part in parts[:depth])
        found = {}
        if shared:
            first = bisect_left(self.tails, shared)
            for i in range(first, min(first + MAX_NAMESAKES + 1, len(self.tails))):
                if not self.tails[i].startswith(shared):
                    break
                found[int(self.order[i])] = self.tails[i][len(shared) :].partition("/")[0]
        return depth, found
