"""DGI's swappable parts, as plain torch modules."""

from dgi.nn.corruptions import CORRUPTIONS, Compose, Corruption, EdgeFlips, FeatureDropout, Shuffle
from dgi.nn.encoders import ENCODERS, GCN, Encoder, MeanPool
from dgi.nn.multiscale import MultiScale
from dgi.nn.pyg import PyGEncoder
from dgi.nn.readouts import READOUTS, AttentionReadout, MaxReadout, MeanReadout, Readout

__all__ = [
    "CORRUPTIONS",
    "ENCODERS",
    "GCN",
    "READOUTS",
    "AttentionReadout",
    "Compose",
    "Corruption",
    "EdgeFlips",
    "Encoder",
    "FeatureDropout",
    "MaxReadout",
    "MeanPool",
    "MeanReadout",
    "MultiScale",
    "PyGEncoder",
    "Readout",
    "Shuffle",
]
