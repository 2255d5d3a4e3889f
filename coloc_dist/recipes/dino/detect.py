"""Many classes in one image. The box head runs only for the few that a view's tokens suggest."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.backbone.patches import WIDTH
from coloc_dist.recipes.dino.box_features import appearances
from coloc_dist.recipes.dino.class_model import ClassModel
from coloc_dist.recipes.dino.search import search
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.recipes.interface import Arrays, Block
from coloc_dist.settings import Settings

_NOTHING = Boxes.of(
    np.zeros((0, 4)), np.zeros(0), label=np.zeros(0, int), appearance=np.zeros((0, WIDTH), "f2")
)


def stack(class_models: Sequence[Arrays]) -> Arrays:
    columns = zip(*map(ClassModel.read, class_models), strict=True)
    return dict(zip(ClassModel._fields, map(np.stack, columns), strict=True))


def detect(
    block: Block,
    stacked: Arrays,
    known: Mapping[int, Sequence[int]],
    wanted: Sequence[int],
    settings: Settings,
) -> Boxes:
    models = {it: ClassModel(*(stacked[name][it] for name in ClassModel._fields)) for it in wanted}
    discriminants = np.ascontiguousarray(stacked["probes"][:, :, 0].T)
    is_wanted = np.isin(np.arange(discriminants.shape[1]), wanted)

    def suggest(image: int, features: PatchFeatures) -> list[int]:
        evidence = np.where(is_wanted, _evidence(features.tokens, discriminants), -np.inf)
        evidence[known[image]] = -np.inf
        best = np.argsort(-evidence, kind="stable")[: settings.other_classes]
        return best[evidence[best] > const.MIN_EVIDENCE].tolist()

    # A faint trace of a class is likelier to be something else among many classes, and in an
    # image that is there for another class.
    is_labelled = not wanted or any(known.values())
    eagerness = max(0 if is_labelled else len(wanted) ** -0.5, const.MIN_EAGERNESS)
    searched = search(block, known, models, suggest, settings, eagerness)
    found = dict(zip(known, map(_joined, searched), strict=True))
    return Boxes.concatenate([found.get(image, _NOTHING) for image in range(len(block))])


def _evidence(tokens: NDArray, discriminants: NDArray) -> NDArray:
    """`(classes,)`: the highest response of a patch, less its lag behind the patch's best class."""
    responses = tokens @ discriminants[:-1] + discriminants[-1]
    return (2 * responses - responses.max(axis=1, keepdims=True)).max(axis=0)


def _joined(by_class: dict[int, Boxes]) -> Boxes:
    """As the boxes of one image."""
    parts = [
        Boxes.of(
            boxes.xyxy,
            boxes.score,
            label=np.full(len(boxes), number),
            appearance=appearances(boxes.data["features"]),
        )
        for number, boxes in by_class.items()
    ]
    return Boxes.concatenate([_NOTHING, *parts])[:]
