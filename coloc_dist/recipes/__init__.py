"""Recipes turn pixels into candidate boxes, priors and features."""

from coloc_dist.recipes.interface import Recipe
from coloc_dist.settings import Settings


def make_recipe(settings: Settings) -> Recipe:
    # Imported here so that a worker loads the libraries of one recipe only.
    if settings.recipe == "sift":
        from coloc_dist.recipes.sift.recipe import Sift

        return Sift(settings)
    from coloc_dist.recipes.dino.recipe import Dino

    return Dino(settings)
