"""Methods say what is local, what is global and what is negative. None has a loss of its own."""

from dgi.methods.cpc import Futures, PredictiveCoding
from dgi.methods.density import DataOrNoise
from dgi.methods.devise import LabelEmbedding
from dgi.methods.dgi import DeepGraphInfomax
from dgi.methods.many_graphs import InfoGraph, MultiGraphInfomax
from dgi.methods.method import Method
from dgi.methods.multiplex import MultiplexInfomax
from dgi.methods.neighbourhood import NeighbourhoodInfomax
from dgi.methods.skipgram import ContextPrediction
from dgi.methods.views import parts_and_wholes, same_label, two_views

__all__ = [
    "ContextPrediction",
    "DataOrNoise",
    "DeepGraphInfomax",
    "Futures",
    "InfoGraph",
    "LabelEmbedding",
    "Method",
    "MultiGraphInfomax",
    "MultiplexInfomax",
    "NeighbourhoodInfomax",
    "PredictiveCoding",
    "parts_and_wholes",
    "same_label",
    "two_views",
]
