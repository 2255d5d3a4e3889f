"""Many classes in one image. The box head runs only for the few that a view's tokens suggest."""

from collections.abc import Sequence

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
    known: Sequence[Sequence[int] | None],
    only: list[int],
    settings: Settings,
) -> Boxes:
    every = [ClassModel(*it) for it in zip(*map(stacked.get, ClassModel._fields), strict=True)]
    models = {number: every[number] for number in only or range(len(every))}
    discriminants = np.ascontiguousarray(stacked["probes"][:, :, 0].T)
    is_wanted = np.isin(np.arange(len(every)), [*models])

    def suggest(image: int, features: PatchFeatures) -> list[int]:
        if (own := known[image]) is None:
            return []
        evidence = np.where(is_wanted, _evidence(features.tokens, discriminants), -np.inf)
        evidence[own] = -np.inf
        best = np.argsort(-evidence, kind="stable")[: settings.other_classes]
        return best[evidence[best] > const.MIN_EVIDENCE].tolist()

    # The more classes there are, the likelier a faint trace of one is something else.
    eagerness = max(len(only) ** -0.5 if only else 0, const.MIN_EAGERNESS)
    return Boxes.concatenate([*map(_joined, search(block, models, suggest, settings, eagerness))])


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
