"""One objective for images, videos and noisy sets: f(z) = z'Hz + c'z."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from coloc_dist.boxes import Boxes
from coloc_dist.model.discriminability import discriminability
from coloc_dist.model.embedding import Embedding, centre_by_image, embed
from coloc_dist.model.operators import OverImages, Sum, Term, laplacian
from coloc_dist.model.similarity import similarity
from coloc_dist.model.temporal import TemporalSimilarity, position_and_size, temporal_edges
from coloc_dist.recipes.interface import Proposal
from coloc_dist.settings.model import ModelSettings
from coloc_dist.solver.objective import Objective
from coloc_dist.workers import INLINE, Workers


@dataclass(frozen=True)
class Problem:
    """What the solver needs for one class."""

    candidates: Boxes
    evidence: NDArray
    shots: NDArray
    joint: Objective
    image_model: Objective | None
    """The image terms alone, with one variable for each image. Only a noisy set has them."""
    edges: sparse.csr_array
    image_embedding: Embedding


def build_problem(
    proposals: Sequence[Proposal],
    shots: NDArray,
    groups: NDArray,
    settings: ModelSettings,
    workers: Workers = INLINE,
    temporal_similarity: TemporalSimilarity = position_and_size,
    support: NDArray | float = 0,
) -> Problem:
    """H = L + μA + μ_t U and c = -λ log(prior), plus α times the image model in a noisy set.

    `proposals` are handles, one a block. `shots` and `groups` number the class's images.
    `support` is added to each candidate's log prior.
    """
    summaries = workers.map(attrgetter("candidates", "evidence"), proposals)
    parts, evidences = zip(*summaries, strict=True)
    candidates, evidence = Boxes.concatenate(parts), np.concatenate(evidences)
    counts, size, image_of = candidates.counts, len(candidates), candidates.image_of
    box_features = workers.persist(attrgetter("box_features"), proposals)
    image_features = workers.persist(attrgetter("image_features"), proposals)

    embedding = embed(box_features, [len(part) for part in parts], settings.dimensions, workers)
    # An image's boxes compete only with each other, so what they share is of no use to A.
    centred = centre_by_image(embedding, [part.offsets for part in parts], workers)
    terms = _appearance_terms(embedding, centred, groups[image_of], settings, workers)
    prior = np.maximum(candidates.data["prior"].astype(float), 1e-12)
    c = -settings.prior_weight * (np.log(prior) + support)

    edges = temporal_edges(candidates, shots, settings.edge_threshold, temporal_similarity)
    if edges.nnz and settings.temporal and settings.video_model == "video":
        terms.append((settings.temporal, laplacian(edges + edges.T, size)))

    images = embed(image_features, [len(p.counts) for p in parts], settings.dimensions, workers)
    image_model = image_diagonal = None
    if settings.noise:
        image_model, alpha = _image_model(images, groups, settings, workers), settings.image_weight
        terms.append((alpha, OverImages(image_model.H, counts)))
        image_diagonal = alpha * image_model.H.diagonal()
        image_cost = alpha * image_model.c + settings.evidence_weight * _gap_to_max(evidence)
        c = c + image_cost[image_of]
    joint = Objective.of(Sum(terms, size, image_diagonal), c, size, len(counts))
    return Problem(candidates, evidence, shots, joint, image_model, edges, images)


def _appearance_terms(
    embedding: Embedding,
    centred: Embedding,
    groups: NDArray,
    settings: ModelSettings,
    workers: Workers,
) -> list[tuple[float, Term]]:
    """L on `embedding`, and μA on `centred`. A term that is switched off is not built."""
    terms: list[tuple[float, Term]] = []
    if settings.similarity:
        S = similarity(embedding, groups, settings.neighbours, settings.bandwidth, workers)
        terms.append((settings.similarity, laplacian(S, len(embedding))))
    if settings.discriminability:
        A = discriminability(centred, settings.ridge, workers)
        terms.append((settings.discriminability, A))
    return terms


def _image_model(
    images: Embedding, groups: NDArray, settings: ModelSettings, workers: Workers
) -> Objective:
    """L_im + μA_im, and the distance to the mean image: equations 3, 6 and 9 of Tang et al."""
    # The embedding's origin is the mean image.
    distances = np.concatenate(workers.map(np.linalg.norm, images.points, axis=1))
    H = Sum(_appearance_terms(images, images, groups, settings, workers), len(images))
    return Objective.of(H, settings.prior_weight * _gap_to_max(-distances), H.size, H.size)


def _gap_to_max(values: NDArray) -> NDArray:
    """How far each value lies under the highest, in standard deviations."""
    return (values.max() - values.astype(float)) / max(float(values.std()), 1e-9)
