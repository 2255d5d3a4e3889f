"""Recipes turn pixels into candidate boxes, priors and features."""

from coloc_dist.recipes.interface import Recipe
from coloc_dist.settings import Settings


def make_recipe(settings: Settings) -> Recipe:
    return Recipe(settings)
