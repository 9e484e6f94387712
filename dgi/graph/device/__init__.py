"""A graph on a device: the views, samples, batches and chunks of it that encoders read."""

from dgi.graph.device.batches import (
    GraphBatch,
    GraphLists,
    Neighbourhoods,
    NodeBatch,
    RandomWalks,
    Subgraphs,
    WholeGraph,
)
from dgi.graph.device.hop import Hop, Kind
from dgi.graph.device.sampler import Sampler
from dgi.graph.device.source import GraphSource
from dgi.graph.device.sweep import Lazy, Sweep
from dgi.graph.device.view import Adjacency, View
