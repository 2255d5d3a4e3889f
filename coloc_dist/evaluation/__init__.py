"""True boxes in the usual formats, and a run's scores against them."""

from coloc_dist.evaluation.evaluation import Evaluation, evaluate
from coloc_dist.evaluation.reading import read_truth
from coloc_dist.evaluation.truth import Truth

__all__ = ["Evaluation", "Truth", "evaluate", "read_truth"]
