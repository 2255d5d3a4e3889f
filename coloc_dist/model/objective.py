"""One objective for images, videos and noisy sets: f(z) = z'Hz + c'z."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from coloc_dist.boxes import Boxes
from coloc_dist.model.discriminability import discriminability
from coloc_dist.model.embedding import Embedding, embed, within_images
from coloc_dist.model.operators import OverImages, Sum, Term, laplacian
from coloc_dist.model.similarity import similarity
from coloc_dist.model.temporal import TemporalSimilarity, position_and_size, temporal_edges
from coloc_dist.recipes.interface import Proposal
from coloc_dist.settings.model import ModelSettings
from coloc_dist.workers import INLINE, Workers


@dataclass(frozen=True)
class Objective:
    H: Sum
    c: NDArray


@dataclass(frozen=True)
class Problem:
    candidates: Boxes
    """Of the whole class."""
    evidence: NDArray
    shots: NDArray
    joint: Objective
    images: Objective | None
    """The image model alone, over images. Only a noisy set has one."""
    edges: sparse.csr_array
    whole: Embedding
    """Of the images."""


def pose(
    proposals: Sequence[Proposal],
    shots: NDArray,
    groups: NDArray,
    settings: ModelSettings,
    workers: Workers = INLINE,
    temporal_similarity: TemporalSimilarity = position_and_size,
) -> Problem:
    """`proposals` are handles, one a block; `shots` and `groups` number the class's images."""
    parts, evidences = zip(
        *workers.map(attrgetter("candidates", "evidence"), proposals), strict=True
    )
    candidates, evidence = Boxes.concatenate(parts), np.concatenate(evidences)
    counts, size = candidates.counts, len(candidates)
    box_features = workers.keep(attrgetter("box_features"), proposals)
    image_features = workers.keep(attrgetter("image_features"), proposals)

    embedding = embed(box_features, [len(part) for part in parts], settings.dimensions, workers)
    # An image's boxes compete only with each other, so what they share is of no use to A.
    contrasts = within_images(embedding, [part.counts for part in parts], workers)
    terms = _appearance(embedding, contrasts, np.repeat(groups, counts), settings, workers)
    c = -settings.prior_weight * np.log(np.maximum(candidates.data["prior"].astype(float), 1e-12))

    edges = temporal_edges(
        candidates.xyxy, counts, shots, settings.edge_threshold, temporal_similarity
    )
    if edges.nnz and settings.temporal and settings.video_model == "video":
        terms.append((settings.temporal, laplacian(edges + edges.T, size)))

    whole = embed(image_features, [len(p.counts) for p in parts], settings.dimensions, workers)
    if not settings.noise:
        return Problem(
            candidates, evidence, shots, Objective(Sum(terms, size), c), None, edges, whole
        )

    images = _image_model(whole, groups, settings, workers)
    alpha = settings.image_weight
    H = Sum([*terms, (alpha, OverImages(images.H, counts))], size, alpha * images.H.diagonal())
    doubt = alpha * images.c + settings.evidence_weight * _shortfall(evidence)
    return Problem(
        candidates,
        evidence,
        shots,
        Objective(H, c + np.repeat(doubt, counts)),
        images,
        edges,
        whole,
    )


def _appearance(
    embedding: Embedding,
    contrasts: Embedding,
    groups: NDArray,
    settings: ModelSettings,
    workers: Workers,
) -> list[tuple[float, Term]]:
    """L on `embedding`, plus μA on `contrasts`. A term that is switched off is not built."""
    terms: list[tuple[float, Term]] = []
    if settings.similarity:
        S = similarity(embedding, groups, settings.neighbours, settings.bandwidth, workers)
        terms.append((settings.similarity, laplacian(S, len(embedding))))
    if settings.discriminability:
        A = discriminability(contrasts, settings.ridge, workers)
        terms.append((settings.discriminability, A))
    return terms


def _image_model(
    whole: Embedding, groups: NDArray, settings: ModelSettings, workers: Workers
) -> Objective:
    """L_im + μA_im, and the distance to the mean image: equations 3, 6 and 9 of Tang et al."""
    # The embedding is centred on the mean.
    distances = np.concatenate(workers.map(np.linalg.norm, whole.points, axis=1))
    H = Sum(_appearance(whole, whole, groups, settings, workers), len(whole))
    return Objective(H, settings.prior_weight * _shortfall(-distances))


def _shortfall(values: NDArray) -> NDArray:
    """How far each value lies under the highest, in standard deviations."""
    return (values.max() - values.astype(float)) / max(float(values.std()), 1e-9)
