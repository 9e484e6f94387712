"""DGI's swappable parts, as plain torch modules."""

from dgi.nn.corruptions import CORRUPTIONS, Compose, Corruption, EdgeFlips, FeatureDropout, Shuffle
from dgi.nn.encoders import ENCODERS, GCN, GIN, DenseSkipMeanPool, MeanPool, Sage, SkipMeanPool
from dgi.nn.layered import Encoder, Inputs, Layered, Streaming
from dgi.nn.multiscale import MultiScale
from dgi.nn.pyg import PyGEncoder
from dgi.nn.readouts import READOUTS, AttentionReadout, MaxReadout, MeanReadout, Readout, SumReadout

__all__ = [
    "CORRUPTIONS",
    "ENCODERS",
    "GCN",
    "GIN",
    "READOUTS",
    "AttentionReadout",
    "Compose",
    "Corruption",
    "DenseSkipMeanPool",
    "EdgeFlips",
    "Encoder",
    "FeatureDropout",
    "Inputs",
    "Layered",
    "MaxReadout",
    "MeanPool",
    "MeanReadout",
    "MultiScale",
    "PyGEncoder",
    "Readout",
    "Sage",
    "Shuffle",
    "SkipMeanPool",
    "Streaming",
    "SumReadout",
]
