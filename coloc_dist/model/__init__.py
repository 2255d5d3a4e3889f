"""The objective's terms, and the choice that minimises them."""

from coloc_dist.model.choice import Choice, choose
from coloc_dist.model.objective import Problem, pose

__all__ = ["Choice", "Problem", "choose", "pose"]
