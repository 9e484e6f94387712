"""The swappable parts, as plain torch modules."""

from dgi.nn.corruptions import CORRUPTIONS, Compose, Corruption, EdgeFlips, FeatureDropout, Shuffle
from dgi.nn.encoder import Encoder
from dgi.nn.encoders import ENCODERS, GCN, GIN, DenseSkipMeanPool, MeanPool, Sage, SkipMeanPool
from dgi.nn.layered import Inputs, Layered
from dgi.nn.multiplex import Multiplex
from dgi.nn.multiscale import MultiScale
from dgi.nn.pyg import PyGEncoder, as_encoder
from dgi.nn.readouts import READOUTS, AttentionReadout, MaxReadout, MeanReadout, Readout, SumReadout
from dgi.nn.temporal import CONTEXTS, STEP_ENCODERS, AlongWalks, Context

__all__ = [
    "CONTEXTS",
    "CORRUPTIONS",
    "ENCODERS",
    "GCN",
    "GIN",
    "READOUTS",
    "STEP_ENCODERS",
    "AlongWalks",
    "AttentionReadout",
    "Compose",
    "Context",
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
    "Multiplex",
    "PyGEncoder",
    "Readout",
    "Sage",
    "Shuffle",
    "SkipMeanPool",
    "SumReadout",
    "as_encoder",
]
