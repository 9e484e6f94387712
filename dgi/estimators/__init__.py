"""The objects that users fit, apply, save and load."""

from dgi.estimators.dgi import DGI
from dgi.estimators.information import MutualInformation, mutual_information
from dgi.estimators.loading import load

__all__ = ["DGI", "MutualInformation", "load", "mutual_information"]
