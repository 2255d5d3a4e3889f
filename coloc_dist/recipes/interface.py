"""What a recipe is given and what it returns.

Here a box is `x0, y0, x1, y1` in fractions of the image's width and height, and an image is a
still or a sampled frame.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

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
    """Consecutive images of one class. It is small: arrays and pixels are read when asked for."""

    load: Callable[[], list[Arrays]]
    """What `extract` gave for each image. Do not change it: it may be cached."""
    read: Callable[[Sequence[int], int], Iterator[NDArray]]
    """RGB pixels of the images at some ascending indices, no longer than a given side."""
    motion: Callable[[], list[NDArray | None]]
    """For a frame from a fixed camera, a small map in [0, 1] of what differs from the scenery."""
    sizes: NDArray
    """`(images, 2)`: full width and height."""
    shots: NDArray
    """`(images,)`: a number shared by the frames of a shot; a still has its own."""
    groups: NDArray
    """`(images,)`: a number shared by one video's frames, or by copies of one photo."""
    weights: NDArray
    """`(images,)`: 1 / the size of the image's group in the whole class."""
    examples: Sequence[NDArray | None]
    """The user's true boxes for a few images, which should steer the class."""
    given: Sequence[NDArray | None]
    """Where not None, exactly these boxes, in this order, are the image's candidates."""

    def __len__(self) -> int:
        return len(self.sizes)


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


@dataclass(frozen=True)
class Features:
    """Descriptions of boxes, or of whole images."""

    vectors: NDArray
    """`(rows, d)` float32, in which Euclidean distance is meaningful."""
    histograms: Callable[[], NDArray] | None = None
    """Makes `(rows, d)` float32, each summing to 1. Where given, similarity is their χ²."""


@dataclass(frozen=True)
class Proposal:
    """What stays on a worker. Features can be large, so they are made when asked for."""

    candidates: Candidates
    box_features: Callable[[], Features]
    image_features: Callable[[], Features]


class Recipe(Protocol):
    """A frozen dataclass over `Settings`, cheap to make and to send to a worker."""

    @property
    def side(self) -> int:
        """The longest side, in pixels, that `extract` has use for."""

    @property
    def stored(self) -> dict[str, Stored]:
        """The arrays that `extract` yields."""

    @property
    def extraction_settings(self) -> dict[str, Any]:
        """All that changes what `extract` yields, as JSON values: the key of the cache."""

    def prepare(self) -> None:
        """Make this machine ready, say by fetching weights, or raise `ColocError`."""

    def extract(self, images: Iterable[NDArray]) -> Iterator[Arrays]:
        """Describe each `(height, width, 3)` uint8 RGB image, regardless of the others."""

    def learn(self, blocks: Sequence[Block], workers: Workers) -> Arrays:
        """Reduce a class to the few small arrays that `propose` needs, also on unseen images."""

    def propose(self, block: Block, learned: Arrays) -> Proposal:
        """Find the candidates of one block."""
