"""What a recipe is given and what it returns.

Here a box is `x0, y0, x1, y1` in fractions of the image's width and height, and an image is a
still or a sampled frame.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType

from numpy.typing import DTypeLike, NDArray

from coloc_dist.boxes import Boxes
from coloc_dist.settings import Settings
from coloc_dist.workers import Workers

Arrays = dict[str, NDArray]
Zoom = Callable[[Mapping[int, NDArray], int], Iterator[Arrays]]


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
    """For a frame from a fixed camera, a small map in [0, 1] of what differs from the scenery.

    Its peak says how far to trust it.
    """
    groups: NDArray
    """`(images,)`: a number shared by one video's frames, or by copies of one photo."""
    weights: NDArray
    """`(images,)`: 1 / the size of the image's group in the whole class."""
    examples: Sequence[NDArray | None]
    """The user's true boxes for a few images, which should steer the class."""
    given: Sequence[NDArray | None]
    """The user's candidates. Where not None, an image gets exactly these, in this order."""
    sizes: NDArray
    """`(images, 2)`: each image's width and height, in its own pixels."""
    zoom: Zoom
    """`zoom(windows, patches)` yields what `extract` gives for each crop, lazily and in order.

    `windows` maps ascending indices in the block to `(k, 4)` boxes. The results are cached, and
    depend only on the image, the window and `patches`. It works in `fit`, `propose` and `detect`.
    """
    prompted: Mapping[int, Boxes] = field(default_factory=dict)
    """In `fit`, for a few images: what a detector found for the user's prompt, best first."""

    def __len__(self) -> int:
        return len(self.groups)


@dataclass(frozen=True)
class Negatives:
    """Images from outside the class, for a recipe that `Settings.takes_negatives`."""

    named: Block | None = None
    """Those that the user named, which surely lack the object. A group is a file."""
    others: Block | None = None
    """A few of other classes, which may well hold the object. A group is a class."""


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
    the belief in it before the joint choice.
    """
    evidence: NDArray
    """`(images,)`: higher where the image seems to hold the object; any scale."""
    box_features: Features
    image_features: Features
    detections: Boxes | None = None
    """From a recipe that finds every instance: each image's candidates, and then its other boxes.

    Those of an example are known to be wrong.
    """
    appearances: NDArray | None = None
    """`(detections, d)`, at unit length: what each of them shows."""


@dataclass(frozen=True)
class Recipe:
    """Calls the `extract`, `fit` and `propose` modules of the package that the settings name.

    They are imported by name, so that a stage loads, and is keyed by, only the code that it runs.
    """

    settings: Settings

    @property
    def side(self) -> int:
        """The longest side, in pixels, that `extract` has use for."""
        return self._module("extract").side(self.settings)

    @property
    def patch_side(self) -> int:
        """The pixels along a patch of a window. Only a recipe that zooms needs it."""
        return self._module("extract").PATCH

    @property
    def stored(self) -> dict[str, Stored]:
        """The arrays that `extract` yields."""
        return self._module("extract").STORED

    def prepare(self) -> None:
        """Optional: make this machine ready, say by fetching weights, or raise `ColocError`."""
        if prepare := getattr(self._module("extract"), "prepare", None):
            prepare(self.settings)

    def extract(self, pixels: NDArray) -> Arrays:
        """Describe a `(height, width, 3)` uint8 RGB image."""
        return self._module("extract").extract(pixels, self.settings)

    def extract_window(self, pixels: NDArray, patches: int) -> Arrays:
        """The same for a window. Only a recipe that zooms needs to take `patches`."""
        return self._module("extract").extract(pixels, self.settings, patches)

    def fit(self, blocks: Sequence[Block], negatives: Negatives, workers: Workers) -> Arrays:
        """The class model: the few small arrays that `propose` needs, also on unseen images."""
        return self._module("fit").fit(blocks, negatives, self.settings, workers)

    def propose(self, block: Block, class_model: Arrays) -> Proposal:
        return self._module("propose").propose(block, class_model, self.settings)

    def stack(self, class_models: Sequence[Arrays]) -> Arrays:
        """For `detect`: many classes' models as one. Only a recipe that finds instances has it."""
        return self._module("detect").stack(class_models)

    def detect(
        self, block: Block, stacked: Arrays, known: Mapping[int, list[int]], wanted: list[int]
    ) -> Boxes:
        """Each image's boxes of the `wanted` classes, with `data["label"]` and `["appearance"]`.

        `known` has the images to search, in order, each with the classes that list it. Those are
        not looked for there.
        """
        return self._module("detect").detect(block, stacked, known, wanted, self.settings)

    def add_histograms(self, proposal: Proposal, block: Block) -> Proposal:
        """Optional: histograms are too large to store, so they are added to a loaded proposal."""
        add = getattr(self._module("propose"), "add_histograms", None)
        return add(proposal, block, self.settings) if add else proposal

    def _module(self, stage: str) -> ModuleType:
        return import_module(f"coloc_dist.recipes.{self.settings.recipe}.{stage}")
