"""Recipes: a data set, a model and a probe, with the published figure."""

from dgi.recipes.recipe import Recipe, read_recipe
from dgi.recipes.running import Result, run

__all__ = ["Recipe", "Result", "read_recipe", "run"]
