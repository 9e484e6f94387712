"""The objects that users fit, apply, save and load."""

from dgi.estimators.backbones import image_vectors
from dgi.estimators.cpc import CPC
from dgi.estimators.density import NCE
from dgi.estimators.devise import DeViSE
from dgi.estimators.dgi import DGI
from dgi.estimators.information import MutualInformation, mutual_information
from dgi.estimators.loading import load
from dgi.estimators.skipgram import SkipGram

__all__ = [
    "CPC",
    "DGI",
    "NCE",
    "DeViSE",
    "MutualInformation",
    "SkipGram",
    "image_vectors",
    "load",
    "mutual_information",
]
