"""What a recipe is given and what it returns.

Here a box is `x0, y0, x1, y1` in fractions of the image's width and height, and an image is a
still or a sampled frame.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from numpy.typing import DTypeLike, NDArray

from coloc_dist.boxes import Boxes
from coloc_dist.workers import Workers

Arrays = dict[str, NDArray]


@dataclass(frozen=True)
class Stored:
    """Declares an array kept per image. Its first axis may differ between images."""

    dtype: DTypeLike
    meaning: str


@dataclass(frozen=True)
class Block:
    """Consecutive images of one class. It is small: its arrays are read when asked for."""

    load: Callable[[], list[Arrays]]
    """What `extract` gave for each image. Do not change it: it may be cached."""
    motion: Callable[[], list[NDArray | None]]
    """For a frame from a fixed camera, a small map in [0, 1] of what differs from the scenery."""
    groups: NDArray
    """`(images,)`: a number shared by one video's frames, or by copies of one photo."""
    weights: NDArray
    """`(images,)`: 1 / the size of the image's group in the whole class."""
    examples: Sequence[NDArray | None]
    """The user's true boxes for a few images, which should steer the class."""
    given: Sequence[NDArray | None]
    """Where not None, exactly these boxes, in this order, are the image's candidates."""

    def __len__(self) -> int:
        return len(self.groups)


@dataclass(frozen=True)
class Features:
    """Descriptions of a block's boxes, or of its images."""

    vectors: NDArray
    """`(rows, d)`, in which Euclidean distance is meaningful."""
    histograms: Callable[[], NDArray] | None = None
    """Makes `(rows, d)` float32, each summing to 1. Where given, similarity is their χ²."""


@dataclass(frozen=True)
class Proposal:
    """What a recipe finds in one block."""

    candidates: Boxes
    """At least one an image, in the recipe's own order.

    `score`, in [0, 1], is the confidence in a box if it is chosen. `data["prior"]`, in (0, 1], is
    the belief in it before the joint choice. `data["instance"]` says whether it is fit to be
    reported as a further instance.
    """
    evidence: NDArray
    """`(images,)`: higher where the image seems to hold the object; any scale."""
    box_features: Features
    image_features: Features


Zoom = Callable[[Mapping[int, NDArray]], list[Arrays]]
"""From windows, by ascending index in the block, to what `extract_window` gives for each."""


class Recipe(Protocol):
    """A frozen dataclass over `Settings`, cheap to make and to send to a worker."""

    @property
    def side(self) -> int:
        """The longest side, in pixels, that `extract` has use for."""

    @property
    def stored(self) -> dict[str, Stored]:
        """The arrays that `extract` yields."""

    def prepare(self) -> None:
        """Make this machine ready, say by fetching weights, or raise `ColocError`."""

    def extract(self, pixels: NDArray) -> Arrays:
        """Describe a `(height, width, 3)` uint8 RGB image."""

    def extract_window(self, pixels: NDArray) -> Arrays:
        """The same for a zoom window."""

    def learn(self, blocks: Sequence[Block], workers: Workers) -> Arrays:
        """Reduce a class to the few small arrays that `propose` needs, also on unseen images."""

    def propose(self, block: Block, learned: Arrays, zoom: Zoom) -> Proposal:
        """Find the candidates of one block."""

    def add_histograms(self, proposal: Proposal, block: Block) -> Proposal:
        """Histograms are too large to store, so a recipe that has them adds them afterwards."""
