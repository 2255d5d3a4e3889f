"""A run's scores against true boxes."""

from coloc_dist.evaluation.evaluation import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
