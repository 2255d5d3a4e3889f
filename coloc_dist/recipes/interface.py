"""What a recipe is given and what it returns.

Here a box is `x0, y0, x1, y1` in fractions of the image's width and height, and an image is a
still or a sampled frame.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from numpy.typing import DTypeLike, NDArray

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
class Candidates:
    """A block's candidate boxes, image after image, each image's in the recipe's own order."""

    counts: NDArray
    """`(images,)`: at least 1 each."""
    boxes: NDArray
    """`(boxes, 4)`."""
    prior: NDArray
    """`(boxes,)` in (0, 1]: belief in the box before the joint choice."""
    score: NDArray
    """`(boxes,)` in [0, 1]: confidence if chosen, comparable across the class, low in outsiders."""
    instance: NDArray
    """`(boxes,)` bool: fit to be reported as a further instance, if it lies off the chosen box."""
    evidence: NDArray
    """`(images,)`: higher where the image seems to hold the object; any scale."""


class Proposal(NamedTuple):
    """A block's candidates, with features in which Euclidean distance is meaningful."""

    candidates: Candidates
    box_features: NDArray
    """`(boxes, d)`."""
    image_features: NDArray
    """`(images, d)`."""


Zoom = Callable[[Mapping[int, NDArray]], list[Arrays]]
"""From windows, by ascending index in the block, to what `extract_window` gives for each."""

Histograms = Callable[[], NDArray] | None
"""Makes `(rows, d)` float32, each summing to 1. They are large, so they are not stored."""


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

    def histograms(self, block: Block, candidates: Candidates) -> tuple[Histograms, Histograms]:
        """Of the boxes and of the images. Where a recipe has them, similarity is their χ²."""
