"""Methods say what is local, what is global and what is negative. None has a loss of its own."""

from dgi.methods.dgi import DeepGraphInfomax
from dgi.methods.neighbourhood import NeighbourhoodInfomax

__all__ = ["DeepGraphInfomax", "NeighbourhoodInfomax"]
