"""Recipes turn pixels into candidate boxes, priors and features."""

from importlib import import_module
from typing import TYPE_CHECKING

from coloc_dist.settings import Settings

if TYPE_CHECKING:
    from coloc_dist.recipes.interface import Recipe


def make_recipe(settings: Settings) -> "Recipe":
    """Imported by name, so that a run loads, and depends on, the code of one recipe only."""
    module = import_module(f"coloc_dist.recipes.{settings.recipe}.recipe")
    return getattr(module, settings.recipe.title())(settings)
