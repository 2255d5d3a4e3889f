"""Episodic training: each step shows the head some views, each with a model of one class."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator, default_rng
from torch import Tensor
from torch.nn import functional as F

from coloc_dist.boxes import area
from coloc_dist.recipes.dino import background
from coloc_dist.recipes.dino.head import INPUTS
from coloc_dist.recipes.dino.probes import PROBES, responses
from coloc_dist.recipes.dino.tokens import PatchFeatures
from jobs.box_head.episodes import ClassModel
from jobs.box_head.network import BoxHead
from jobs.box_head.views import View

BATCH = 8
ABSENT = 0.06  # share of episodes whose class is not in the view
Models = Mapping[str, Sequence[ClassModel]]


def train(views: Sequence[View], models: Models, steps: int) -> BoxHead:
    torch.manual_seed(0)
    head = BoxHead(torch.from_numpy(background.load().mean))
    # Muon, for the hidden matrices, reaches a given loss in far fewer steps than AdamW.
    hidden = [it for it in head.parameters() if it.ndim == 2 and len(it) > 8]
    others = [it for it in head.parameters() if it.ndim != 2 or len(it) <= 8]
    optimisers = (
        torch.optim.Muon(hidden, 2e-3, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 2e-3, weight_decay=0, fused=True),
    )
    history = []
    for step, (inputs, truth) in zip(range(steps), batches(views, models), strict=False):
        with torch.autocast("cpu", torch.bfloat16):
            outputs = head(*inputs)
        terms = losses(outputs, truth, inputs[-1].shape[1:3])
        terms.sum().backward()
        history.append(terms.detach().numpy())
        if step % 2:  # two grids go into each update
            torch.nn.utils.clip_grad_norm_(head.parameters(), 4)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = 2e-3 * min(
                    step / 100, 1, 1.4 - 1.4 * step / steps
                )
                optimiser.step()
                optimiser.zero_grad()
        if step % 500 == 499:
            print(step + 1, np.mean(history[-500:], axis=0).round(3), flush=True)
    return head.eval()


def batches(views: Sequence[View], models: Models) -> Iterator[tuple[list[Tensor], Tensor]]:
    """The head's inputs, and the true boxes in patches, padded with empty ones."""
    rng, waiting = default_rng(0), defaultdict(list)
    common = [label for label in models if not label.startswith("drawn")]
    while True:
        for index in rng.permutation(len(views)):
            if not (drawn := _episode(views[index], models, common, rng)):
                continue
            grid = drawn[0][-1].shape[:2]
            waiting[grid].append(drawn)
            if len(waiting[grid]) == BATCH:
                inputs, boxes = zip(*waiting.pop(grid), strict=True)
                truth = torch.zeros(BATCH, max(1, *map(len, boxes)), 4)
                for row, own in zip(truth, boxes, strict=True):
                    row[: len(own)] = torch.from_numpy(own * np.tile(grid[::-1], 2))
                yield [torch.from_numpy(np.stack(it)) for it in zip(*inputs, strict=True)], truth


def _episode(view: View, models: Models, common: list[str], rng: Generator) -> tuple | None:
    labels = [label for label in np.unique(view.labels) if label in models]
    if not labels or rng.random() < ABSENT:
        label = common[rng.integers(len(common))]
    else:
        sizes = np.array([area(view.boxes[view.labels == it]).sum() for it in labels]) ** 0.4
        label = labels[rng.choice(len(labels), p=sizes / sizes.sum())]
    if not (unseen := [it for it in models[label] if view.source not in it.sources]):
        return None
    features = PatchFeatures(view.arrays)
    maps = responses(features.tokens, unseen[rng.integers(len(unseen))].probes)
    maps[:, 0] *= np.exp(rng.normal(0, 0.15))
    return features.head_inputs(maps), view.boxes[view.labels == label]


def overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU, broadcast."""

    def size(low: Tensor, high: Tensor) -> Tensor:
        sides = (high - low).clamp(min=0)
        return sides[..., 0] * sides[..., 1]

    (a0, a1), (b0, b1) = a.split(2, -1), b.split(2, -1)
    shared, hull = size(a0.maximum(b0), a1.minimum(b1)), size(a0.minimum(b0), a1.maximum(b1))
    union = size(a0, a1) + size(b0, b1) - shared + 1e-6
    return shared / union, shared / union - 1 + union / (hull + 1e-6)


def losses(outputs: Sequence[Tensor], truth: Tensor, grid: torch.Size) -> Tensor:
    """Task-aligned assignment: a patch answers for the box around it that it predicts best."""
    boxes, logits, guess, together = outputs
    with torch.no_grad():
        centres = torch.cartesian_prod(*map(torch.arange, grid)).flip(1)[None, :, None] + 0.5
        low, high = truth[:, None].split(2, -1)
        sides = (high - low).clamp(min=1e-3)
        cover = ((centres + 0.5).minimum(high) - (centres - 0.5).maximum(low)).clamp(min=0)
        cover = (cover / sides.clamp(max=1)).prod(-1)
        position = (2 * centres - low - high) / sides.clamp(min=1.5)
        central = cover**2 * (-(position**2).sum(-1)).exp()
        iou = overlaps(boxes[:, :, None], truth[:, None])[0]
        fit = central * (iou + 0.1) ** 2
        owner = fit.argmax(2)
        weights = fit * F.one_hot(owner, truth.shape[1])
        # Each object counts alike, less so if it is tiny or one of a crowd.
        worth = (sides.prod(-1).sqrt() / 2).clamp(max=1)
        worth = worth / (worth.sum(2, keepdim=True) + 1).sqrt()
        members = weights / (weights.sum(1, keepdim=True) + 1e-9)
        weight = (members * worth).sum(2)
        target = truth.gather(1, owner[..., None].expand(-1, -1, 4))
        right = ((iou.amax(2) - 0.3) / 0.55).clamp(0, 1) * (cover.amax(2) > 0.3)
        labels = torch.stack([right, (2 * cover.amax(2)).clamp(max=1)], 2)
        same = cover.mT.gather(1, owner[..., None].expand(-1, -1, owner.shape[1]))
    size = (target[..., 2:] - target[..., :2]).clamp(min=1).repeat(1, 1, 2)
    box = 1 - overlaps(boxes, target)[1] + ((boxes - target) / size).abs().clamp(max=1).mean(2)
    first = 1 - overlaps(guess, target)[1]
    apart = -((together.exp() * same).sum(2) + 1e-3).log()
    errors = F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    # Large objects have many patches, and would drown the small ones.
    share = (1 / (size[..., 0] * size[..., 1])).sqrt().clamp(max=0.4).where(weight > 0, 0.2)
    terms = [2 * weight * box, 0.5 * weight * first, 0.3 * weight * apart]
    terms += [0.2 * share * errors[..., 0], 0.03 * share * errors[..., 1]]
    return torch.stack([term.sum() for term in terms]) / len(truth)


class _Shipped(torch.nn.Module):
    def __init__(self, head: BoxHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(it[0] for it in self.head(*(it[None] for it in inputs))[:2])


def export(head: BoxHead, view: View, path: Path) -> None:
    """As ONNX, for one image of any grid."""
    features = PatchFeatures(view.arrays)
    inputs = features.head_inputs(np.zeros((len(features.tokens), PROBES), np.float32))
    axes = [["patches"], ["patches"] * 2, ["patches"], ["height", "width"], ["rows", "columns"]]
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Shipped(head).eval(),
            tuple(map(torch.from_numpy, inputs)),
            path,
            dynamo=False,
            input_names=INPUTS,
            output_names=["boxes", "logits"],
            dynamic_axes={it: dict(enumerate(own)) for it, own in zip(INPUTS, axes, strict=True)},
        )
