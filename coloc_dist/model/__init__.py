"""The terms of the objective, and the choice of boxes that minimises it."""
