"""True boxes, and the rules that match them to the images and classes of a run."""

import copy
import hashlib
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from coloc_dist.annotations.annotation import ANY_LABEL
from coloc_dist.annotations.names import MAX_NAMESAKES, Names, file_name, fold

NO_FRAME = -1
"""The frame of a still."""
NO_CLASS, EVERY_CLASS = -1, -2

ROW = np.dtype(
    [
        ("image", np.int32),
        ("frame", np.int32),
        ("label", np.int32),  # NO_CLASS in a row without a box
        ("lacks", np.int32),  # the label that such a row says is absent, or EVERY_CLASS
        ("box", np.float64, 4),
        ("size", np.float32, 2),  # of the canvas that the box was drawn on; 0 for the image's own
    ]
)


@dataclass(frozen=True)
class Matches:
    """What a run's classes and paths are in the truth."""

    labels: dict[str, int]
    images: dict[str, dict[str, int]]
    ambiguous: list[str] = field(default_factory=list)
    """Paths whose annotation could as well be another file's. They are not matched."""

    @cached_property
    def sole_classes(self) -> dict[int, str]:
        """By the truth's label, the class that takes it, where no other does."""
        takers = Counter(self.labels.values())
        return {code: label for label, code in self.labels.items() if takers[code] == 1}


class Truth:
    """Annotated images. One that is listed lacks every class that is not boxed in it.

    Call `match` first where the run's inputs are known. Without it, each question is answered
    as if its image were the run's only one.
    """

    def __init__(
        self, paths: Sequence[str], aliases: Sequence[str], labels: Sequence[str], rows: NDArray
    ) -> None:
        """An alias is a second guess at an image's path, or empty. `rows` are of type `ROW`."""
        self.paths, self.aliases, self.labels = paths, aliases, labels
        self.rows = rows[np.lexsort((rows["frame"], rows["image"]))]
        self.matches: Matches | None = None
        self._starts = np.searchsorted(self.rows["image"], np.arange(len(paths) + 1))
        self._indexes = Names(paths), Names(aliases)
        self._codes = {label: code for code, label in enumerate(labels)}
        self._loose_codes = {_words(label): code for code, label in enumerate(labels)}

    def boxes(
        self, label: str, path: str, frame: int | None, width: int, height: int
    ) -> NDArray | None:
        """`(k, 4)` pixels, or None where the truth does not cover the image.

        With k = 0 the image is known to lack the object.
        """
        rows, code = self._rows_of(label, path)
        frames = rows["frame"]
        # Some tables fill the frame column of a still with 0.
        low, high = (NO_FRAME, 0) if frame is None else (frame, frame)
        rows = rows[bisect_left(frames, low) : bisect_left(frames, high + 1)]
        if not len(rows):
            return None
        rows = rows[rows["label"] == code]
        size, boxes = rows["size"], rows["box"].reshape(-1, 2, 2)
        if width != height and size[:1].tolist() == [[height, width]]:
            return None  # drawn on the photo before its rotation, and which way is unknown
        own = np.array([width, height], float)
        boxes = boxes * (own / np.where(size.min(axis=1, keepdims=True) > 0, size, own))[:, None]
        return np.minimum(np.maximum(boxes, 0), own).reshape(-1, 4)

    def covers(self, label: str, path: str) -> bool:
        """Whether the truth tells if this image, or some frame of this video, shows the class."""
        return len(self._rows_of(label, path)[0]) > 0

    def frames(self, label: str, path: str) -> list[int]:
        """A video's annotated frames, ascending."""
        frames = np.unique(self._rows_of(label, path)[0]["frame"])
        return frames[frames != NO_FRAME].tolist()

    def statements(self, label: str, path: str) -> dict[int | None, bool]:
        """By frame: True where the class is boxed, False where it is said to be absent.

        Boxes of other classes say neither. Call `match` first.
        """
        assert self.matches
        rows = self._rows_at(self.matches.images[label][path])
        code = self.matches.labels.get(label, len(self.labels))
        absent = rows["frame"][np.isin(rows["lacks"], [code, EVERY_CLASS])].tolist()
        boxed = rows["frame"][rows["label"] == code].tolist()
        said = dict.fromkeys(absent, False) | dict.fromkeys(boxed, True)
        return {None if frame == NO_FRAME else frame: said[frame] for frame in sorted(said)}

    def digest(self) -> str:
        """Of the boxes, and of the paths that they are matched to."""
        return hashlib.sha256(self.rows.tobytes() + repr(self.matches).encode()).hexdigest()

    def of(self, label: str) -> "Truth":
        """One class's part. Before `match`, that leaves out the images that lack the object."""
        code = (self.matches or self._matches_of({label: []}, {})).labels.get(label)
        if code is None:
            images = []
        elif self.matches:
            images = sorted(set(self.matches.images[label].values()))
        else:
            images = np.unique(self.rows["image"][self.rows["label"] == code]).tolist()
        rows = np.concatenate([self.rows[:0], *map(self._rows_at, images)])
        rows["image"] = np.searchsorted(images, rows["image"])
        rows["label"] = np.where(rows["label"] == code, 0, NO_CLASS)
        paths, aliases = ([names[i] for i in images] for names in (self.paths, self.aliases))
        part = Truth(paths, aliases, [label], rows)
        if self.matches and code is not None:
            place = {image: i for i, image in enumerate(images)}
            found = {path: place[image] for path, image in self.matches.images[label].items()}
            part.matches = Matches({label: 0}, {label: found})
        return part

    def for_other_classes(self, host: str, path: str, found: Iterable[str]) -> Self:
        """One image of the class `host`, matched for the classes boxed in it and those `found`.

        A label that several classes take counts in their own images only. Call `match` first.
        """
        assert self.matches
        image, codes = self.matches.images[host][path], self.matches.labels
        named = self._labels_at(image) | {codes[label] for label in found if label in codes}
        sole = self.matches.sole_classes
        labels = {sole[code]: code for code in named if code in sole}
        view = copy.copy(self)
        view.matches = Matches(labels, {label: {path: image} for label in labels})
        return view

    def match(
        self,
        inputs: Mapping[str, Iterable[str]],
        fingerprints: Mapping[str, str] | None = None,
        unlabelled: Set[str] = frozenset(),
    ) -> Self:
        """This truth, matched to a run's paths by label. Copies of a file share a fingerprint.

        That a class lists one of the `unlabelled` paths does not say what the image shows.
        """
        matched = copy.copy(self)
        # `Dog` in one row and `dog` in the next are one label, unless the run has both.
        named = self._codes_by_name(inputs)
        spelled = {_words(self.labels[code]): code for code in named.values()}
        merged = [
            code if label in inputs else spelled.get(_words(label), code)
            for code, label in enumerate(self.labels)
        ]
        if merged != [*range(len(merged))]:
            matched.rows = self.rows.copy()
            for column in ("label", "lacks"):
                matched.rows[column] = np.array([*merged, EVERY_CLASS, NO_CLASS])[self.rows[column]]
        matched.matches = matched._matches_of(inputs, fingerprints or {}, unlabelled)
        return matched

    def _rows_at(self, image: int) -> NDArray:
        return self.rows[self._starts[image] : self._starts[image + 1]]

    def _labels_at(self, image: int) -> set[int]:
        return set(self._rows_at(image)["label"].tolist()) - {NO_CLASS}

    def _rows_of(self, label: str, path: str) -> tuple[NDArray, int]:
        matches = self.matches or self._matches_of({label: [path]}, {})
        if label not in matches.labels or path not in matches.images[label]:
            return self.rows[:0], NO_CLASS
        return self._rows_at(matches.images[label][path]), matches.labels[label]

    def _matches_of(
        self,
        inputs: Mapping[str, Iterable[str]],
        copies: Mapping[str, str],
        unlabelled: Set[str] = frozenset(),
    ) -> Matches:
        """An image and an annotation match where each is the other's nearest, and alone in that."""
        codes = self._codes_by_name(inputs)
        claims = defaultdict(list)
        ambiguous = []
        without_label = {path: self._nearest(path, "", None) for path in unlabelled}
        for label, paths in inputs.items():
            for path in paths:
                nearness, found = without_label.get(path) or self._nearest(
                    path, label, codes.get(label)
                )
                if len(found) == 1:
                    claims[found[0]].append((nearness, label, path))
                elif found:
                    ambiguous.append(path)
        images: dict[str, dict[str, int]] = {label: {} for label in inputs}
        for image, claimants in claims.items():
            best = max(claimants)[0]
            nearest = [(label, path) for nearness, label, path in claimants if nearness == best]
            files = defaultdict(set)
            for label, path in nearest:
                files[codes.get(label)].add(copies.get(path, path))
            alone = len(set().union(*files.values())) == 1
            boxed = set() if alone else self._labels_at(image)
            for label, path in nearest:
                # Between dog/1.jpg and cat/1.jpg, the label of the boxes decides.
                if alone or (codes.get(label) in boxed and len(files[codes[label]]) == 1):
                    images[label][path] = image
                else:
                    ambiguous.append(path)
        labelled = {label: found for label, found in images.items() if unlabelled.isdisjoint(found)}
        codes |= self._codes_by_content(labelled, codes)
        return Matches(codes, images, list(dict.fromkeys(ambiguous)))

    def _nearest(self, path: str, label: str, code: int | None) -> tuple[tuple, list[int]]:
        """How near the annotations nearest to a path are, and which."""
        for tier, names in enumerate((self.paths, self.aliases)):
            depth, folders = self._indexes[tier].nearest(path)
            if len(folders) > MAX_NAMESAKES:
                return (), list(folders)
            # What lies in another class's folder is another file.
            found = [
                image
                for image, folder in folders.items()
                if not folder
                or code is None
                or self._loose_codes.get(_words(folder), code) == code
                or code in self._labels_at(image)
            ]
            same_name = [i for i in found if file_name(names[i]) == file_name(path)]
            found = same_name or found
            if len(found) > 1:
                found = [image for image in found if code in self._labels_at(image)] or found
            if found:
                return (-tier, depth, bool(same_name)), found
        return (), []

    def _codes_by_name(self, labels: Iterable[str]) -> dict[str, int]:
        """The same label, else a leading part of it (`horse` for `horse_left`) that is free."""
        codes = {
            label: self._codes.get(label, self._loose_codes.get(_words(label))) for label in labels
        }
        taken = set(codes.values())
        for label in [label for label, code in codes.items() if code is None]:
            words = _words(label)
            leading = (self._loose_codes.get(words[:n]) for n in range(len(words) - 1, 0, -1))
            free = (code for code in leading if code not in taken)
            codes[label] = next(free, self._codes.get(ANY_LABEL))
        return {label: code for label, code in codes.items() if code is not None}

    def _codes_by_content(
        self, images: dict[str, dict[str, int]], named: dict[str, int]
    ) -> dict[str, int]:
        """For a class that the truth does not name: the one free label in most of its images."""
        taken = set(named.values())
        codes = {}
        for label in images.keys() - named.keys():
            boxed = [held for held in map(self._labels_at, images[label].values()) if held]
            counts = Counter(code for held in boxed for code in held - taken)
            common = [code for code, count in counts.items() if count > len(boxed) / 2]
            if len(self.labels) == 1 and not taken:
                common = [0]
            if len(common) == 1:
                codes[label] = common[0]
        return codes


def _words(label: str) -> tuple[str, ...]:
    return tuple(re.split("[_-]+", fold(label).rstrip(".")))
