"""Boxes in the usual formats, and how their files are matched to images."""

from coloc_dist.annotations.reading import read_truth
from coloc_dist.annotations.truth import Truth

__all__ = ["Truth", "read_truth"]
