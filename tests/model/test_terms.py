"""Each term against its plain dense formula."""

import numpy as np
import pytest

from coloc_dist.boxes import offsets_of
from coloc_dist.model import similarity as similarity_module
from coloc_dist.model.discriminability import discriminability
from coloc_dist.model.embedding import centre_by_image, embed
from coloc_dist.model.operators import OverImages, laplacian
from coloc_dist.model.similarity import similarity
from coloc_dist.recipes.interface import Features
from coloc_dist.workers import INLINE


def histograms(rows, bins):
    counts = np.random.default_rng(0).poisson(0.7, (rows, bins)) + np.eye(rows, bins)
    return (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)


def embedded(x, blocks, chi=False, dimensions=256):
    parts = np.array_split(x, blocks)
    features = [Features(np.sqrt(part), part.copy if chi else None) for part in parts]
    return embed(features, [len(part) for part in parts], dimensions, INLINE)


def dense(term, size):
    return term @ np.eye(size)


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize("chi", [True, False])
@pytest.mark.parametrize("neighbours", [5, 100])
def test_similarity_and_its_laplacian(blocks, chi, neighbours):
    x, groups = histograms(36, 50), np.arange(36) // 4
    squared = ((np.sqrt(x[:, None]) - np.sqrt(x)) ** 2).sum(-1)
    d = ((x[:, None] - x) ** 2 / (x[:, None] + x + 1e-20)).sum(-1) if chi else squared
    apart = groups[:, None] != groups
    near = apart & (np.where(apart, squared, np.inf).argsort(1).argsort(1) < neighbours)
    K = near * np.exp(-d / (0.5 * d[near].mean()))
    S = (K + K.T) / 2
    L = np.eye(36) - S / np.sqrt(np.outer(S.sum(1), S.sum(1)))

    found = similarity(embedded(x, blocks, chi), groups, neighbours, 0.5, INLINE)
    np.testing.assert_allclose(dense(found, 36), S, atol=1e-5)
    np.testing.assert_allclose(dense(laplacian(found, 36), 36), L, atol=1e-5)
    np.testing.assert_allclose(laplacian(found, 36).diagonal(), np.diag(L))


def test_a_large_class_compares_a_bounded_number_of_blocks(monkeypatch):
    monkeypatch.setattr(similarity_module, "PARTNERS", 2)
    found = similarity(embedded(histograms(60, 70), 10), np.arange(60), 50, 1.0, INLINE)
    assert [len(columns) for columns in found.columns] == [12] * 10
    assert np.linalg.eigvalsh(dense(laplacian(found, 60), 60)).min() > -1e-9


def test_boxes_of_one_group_have_a_zero_laplacian():
    found = similarity(embedded(histograms(6, 9), 2, chi=True), np.zeros(6), 5, 1.0, INLINE)
    assert not dense(laplacian(found, 6), 6).any()


@pytest.mark.parametrize(("rows", "bins"), [(30, 8), (12, 40)])
def test_discriminability(rows, bins):
    x = histograms(rows, bins)
    X = np.sqrt(x.astype(float))
    centre = np.eye(rows) - 1 / rows
    kappa = 0.3 * X.var(axis=0).sum() / min(bins, rows - 1)
    inner = np.linalg.inv(X.T @ centre @ X + rows * kappa * np.eye(bins))
    A = centre @ (np.eye(rows) - X @ inner @ X.T) @ centre
    A /= np.diag(A).mean()

    found = discriminability(embedded(x, 3), 0.3, INLINE)
    np.testing.assert_allclose(dense(found, rows), A, atol=1e-4)
    np.testing.assert_allclose(found.diagonal(), np.diag(A), atol=1e-4)


def test_centring_removes_what_the_boxes_of_an_image_share():
    counts = [np.array([3, 1]), np.array([2, 2])]
    x = histograms(8, 20)
    image = np.repeat(np.arange(4), np.concatenate(counts))
    centred = np.sqrt(x) - [np.sqrt(x)[image == own].mean(axis=0) for own in image]
    points = np.concatenate(centre_by_image(embedded(x, 2), map(offsets_of, counts), INLINE).points)
    np.testing.assert_allclose(points @ points.T, centred @ centred.T, atol=1e-5)


def test_an_image_term_acts_on_the_sums_of_boxes():
    M = np.array([[2.0, -1], [-1, 3]])
    B = np.array([[1.0, 1, 1, 0, 0], [0, 0, 0, 1, 1]])
    term = OverImages(M, np.array([3, 2]))
    np.testing.assert_allclose(dense(term, 5), B.T @ M @ B)
    np.testing.assert_allclose(term.diagonal(), np.diag(B.T @ M @ B))
