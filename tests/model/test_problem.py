"""The assembled H and c against the dense formulas."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from coloc_dist.boxes import Boxes
from coloc_dist.model.problem import build_problem
from coloc_dist.recipes.interface import Features, Proposal
from coloc_dist.settings.model import ModelSettings

# Two blocks: two stills and a shot of three frames, then a shot of two frames and two stills.
COUNTS = [3, 2, 4, 3, 3], [2, 4, 1, 3]
SHOTS = np.array([0, 1, 2, 2, 2, 3, 3, 4, 5])
GROUPS = np.array([0, 1, 2, 2, 2, 3, 3, 4, 4])  # the last two stills are near-copies
WEIGHTS = {
    "similarity": 1.3,
    "discriminability": 0.7,
    "temporal": 1.9,
    "prior_weight": 0.23,
    "image_weight": 0.45,
    "evidence_weight": 0.8,
    "neighbours": 4,
    "bandwidth": 0.6,
    "ridge": 1.5,
    "edge_threshold": 0.65,
}


def random_proposal(rng, counts):
    boxes, images = sum(counts), len(counts)
    corners = rng.uniform(0, 0.4, (boxes, 2))
    xyxy = np.hstack([corners, corners + rng.uniform(0.3, 0.5, (boxes, 2))])
    prior = rng.uniform(0.1, 1, boxes)
    candidates = Boxes(xyxy, np.ones(boxes), np.cumsum([0, *counts]), {"prior": prior})
    features = Features(rng.normal(size=(boxes, 6))), Features(rng.normal(size=(images, 4)))
    return Proposal(candidates, rng.random(images), *features)


def normalised_laplacian(S):
    degrees = S.sum(axis=1)
    scales = np.array([degree**-0.5 if degree else 0 for degree in degrees])
    return np.diag(degrees > 0) - scales[:, None] * S * scales


def dense_L(X, groups, settings):
    d = np.where(groups[:, None] != groups, cdist(X, X, "sqeuclidean"), np.inf)
    near = d.argsort(axis=1).argsort(axis=1) < settings.neighbours
    K = near * np.exp(-d / (settings.bandwidth * d[near].mean()))
    return normalised_laplacian((K + K.T) / 2)


def dense_A(X, settings):
    """Equation 8 of Tang et al., scaled to a mean diagonal of 1."""
    rows, dimensions = X.shape
    centre, kappa = np.eye(rows) - 1 / rows, settings.ridge * X.var(axis=0).mean()
    inner = np.linalg.inv(X.T @ centre @ X + rows * kappa * np.eye(dimensions))
    A = centre @ (np.eye(rows) - X @ inner @ X.T) @ centre
    return A / A.diagonal().mean()


def dense_U(xyxy, image, settings):
    """Equation 2 of Joulin et al., pruned but for each box's best edge in and out."""
    centres, areas = (xyxy[:, :2] + xyxy[:, 2:]) / 2, (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)
    growth = np.abs(areas[:, None] - areas) / np.maximum.outer(areas, areas)
    follows = (image[:, None] + 1 == image) & (SHOTS[image][:, None] == SHOTS[image])
    S = follows * np.exp(-cdist(centres, centres) - growth)
    best = (S.max(axis=0) == S) | (S.max(axis=1, keepdims=True) == S)
    S *= (settings.edge_threshold <= S) | best
    assert 0 < np.count_nonzero(S) < follows.sum()
    return normalised_laplacian(S + S.T)


@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize("video_model", ["video", "smoothed", "image"])
def test_H_and_c_equal_the_dense_formulas(noise, video_model):
    rng = np.random.default_rng(0)
    proposals = [random_proposal(rng, counts) for counts in COUNTS]
    settings = ModelSettings(noise=noise, video_model=video_model, **WEIGHTS)
    problem = build_problem(proposals, SHOTS, GROUPS, settings)

    X = np.vstack([it.box_features.vectors for it in proposals])
    xyxy = np.vstack([it.candidates.xyxy for it in proposals])
    prior = np.concatenate([it.candidates.data["prior"] for it in proposals])
    image = np.repeat(np.arange(len(SHOTS)), np.concatenate(COUNTS))
    B = (np.arange(len(SHOTS))[:, None] == image) * 1.0  # v = Bz
    centred = X - B.T @ (B @ X / B.sum(axis=1, keepdims=True))
    mu, lam, alpha = settings.discriminability, settings.prior_weight, settings.image_weight

    H = settings.similarity * dense_L(X, GROUPS[image], settings) + mu * dense_A(centred, settings)
    c = -lam * np.log(prior)
    if video_model == "video":
        H += settings.temporal * dense_U(xyxy, image, settings)
    if noise:
        Y = np.vstack([it.image_features.vectors for it in proposals])
        evidence = np.concatenate([it.evidence for it in proposals])
        M = settings.similarity * dense_L(Y, GROUPS, settings) + mu * dense_A(Y, settings)
        distance = np.linalg.norm(Y - Y.mean(axis=0), axis=1)
        m = (distance - distance.min()) / distance.std()
        e = (evidence.max() - evidence) / evidence.std()
        H += alpha * B.T @ M @ B
        c += B.T @ (alpha * lam * m + settings.evidence_weight * e)
        np.testing.assert_allclose(problem.image_model.H @ np.eye(len(M)), M, atol=1e-5)
        np.testing.assert_allclose(problem.image_model.c, lam * m, atol=1e-5)
        np.testing.assert_allclose(problem.joint.H.image_diagonal, alpha * M.diagonal(), atol=1e-5)

    np.testing.assert_allclose(problem.joint.H @ np.eye(len(H)), H, atol=1e-5)
    np.testing.assert_allclose(problem.joint.H.diagonal(), H.diagonal(), atol=1e-5)
    np.testing.assert_allclose(problem.joint.c, c, atol=1e-5)
