"""How far a run is."""

import threading
from dataclasses import dataclass, field


@dataclass
class Progress:
    """Counts images by class. A class's total is an estimate until its inputs are known."""

    totals: dict[str, int]
    done: dict[str, int] = field(default_factory=dict)
    extracted: int = 0
    """Images whose features this run computed."""
    classes_done: int = 0
    merged: tuple[int, int] = (0, 0)
    """The classes whose images have been searched for the others, and how many there are."""
    threads: int = 1
    """How many tasks the cluster runs at once."""
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def update(self, label: str, done: int, total: int) -> None:
        with self._lock:
            self.done[label], self.totals[label] = done, total

    def add_extracted(self, label: str, images: int) -> None:
        with self._lock:
            self.extracted += images
            self.done[label] = self.done.get(label, 0) + images

    def finish(self, label: str) -> None:
        with self._lock:
            self.totals[label] = self.done.setdefault(label, 0)
            self.classes_done += 1

    def add_merged(self) -> None:
        with self._lock:
            self.merged = self.merged[0] + 1, self.merged[1]

    def images(self) -> tuple[int, int]:
        """Done, and in all."""
        with self._lock:
            return sum(self.done.values()), sum(self.totals.values())
