"""The inputs of a run, and the pictures that they decode to."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from numpy.typing import NDArray

Kind = Literal["image", "video", "frames"]


@dataclass(frozen=True)
class Item:
    """One input: an image, a video file or a folder of frames."""

    path: str
    """Absolute, or a URL. A member of an archive is the archive's path, `/` and its name."""
    kind: Kind
    stamp: str
    """Differs once the item may have changed; empty where only reading it can tell."""


class Keyframe(NamedTuple):
    """A place in a video file at which decoding can start."""

    frame: int
    """Its index in display order."""
    packet: int
    """Its index in stored order."""
    time: int | None
    offset: int | None
    """In bytes."""
    leading: int = 0
    """How many of the packets right after it are shown before it."""


@dataclass(frozen=True)
class Span:
    """What one task decodes of an item: a still, or a stretch of a video's sampled frames."""

    item: Item
    frames: Sequence[int] | None = None
    """The sampled frames' indices in the whole video, ascending; None for a still."""
    keyframes: tuple[Keyframe, ...] = ()
    """Those of a video file that lead up to and through the frames."""
    damage: str | None = None
    """In an item's last span, why it ends early."""
    previous: int = -1
    """The sampled frame before the first of these."""

    def key(self, fingerprint: str) -> str:
        """Names all that the span's pictures depend on, wherever the item lies."""
        if self.frames is None:
            return fingerprint
        parts = fingerprint, self.previous, list(self.frames), self.damage
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Picture:
    """A still or a sampled frame, upright."""

    pixels: NDArray
    """`(height, width, 3)` uint8 RGB, perhaps reduced."""
    width: int
    height: int
    """The full size, as a viewer shows it."""
    frame: int | None = None
    after_cut: bool = False
    """Whether a new shot began since the sampled frame before this one."""
