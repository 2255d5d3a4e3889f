"""A reader and a writer for each format of boxes, and how annotations are matched to images."""

from coloc_dist.annotations.reading import read_truth
from coloc_dist.annotations.truth import Truth

__all__ = ["Truth", "read_truth"]
