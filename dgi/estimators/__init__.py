"""The objects that users fit, apply, save and load."""

from dgi.estimators.dgi import DGI, load

__all__ = ["DGI", "load"]
