"""Convex quadratic programs over "one box per image" and "one path per shot"; see docs/solver.md.

>>> import numpy as np
>>> result = minimize(np.eye(4), [0, 1, 4, 0], OnePerImage([2, 2]))
>>> result.relaxed, result.selected
(array([0.75, 0.25, 0.  , 1.  ]), array([0, 3]))
"""

from coloc_dist.solver.domains import Domain, OnePerImage, Paths
from coloc_dist.solver.solve import Solution, minimize

__all__ = ["Domain", "OnePerImage", "Paths", "Solution", "minimize"]
