"""DGI's objectives. Each is a method, with the batches that it reads."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from dgi.batches import Batches
from dgi.devices import fits
from dgi.errors import DGIError
from dgi.graph import Graph
from dgi.graph.device import GraphLists, GraphSource, Neighbourhoods, Subgraphs, WholeGraph
from dgi.memory import require_memory
from dgi.methods import (
    DeepGraphInfomax,
    InfoGraph,
    MultiGraphInfomax,
    MultiplexInfomax,
    NeighbourhoodInfomax,
)
from dgi.ops import backend_of
from dgi.settings import Settings

log = logging.getLogger(__name__)

type Model = DeepGraphInfomax | InfoGraph | NeighbourhoodInfomax

_NODES_PER_SAMPLE = 256
_NODES_PER_LIST = 4096


class Objective(NamedTuple):
    """`method` takes the encoder, the named `parts` and the `Infomax`, in that order."""

    method: Callable[..., Model]
    parts: tuple[str, ...]
    batches: Callable[[GraphSource, Settings], Batches]


def objective_for(encoder_objective: str, settings: Settings, graph: Graph | None) -> Objective:
    """Return the objective for an encoder with that `Encoder.objective`, on this input."""
    if encoder_objective == "neighbourhood":
        return Objective(NeighbourhoodInfomax, ("dropout",), _neighbourhoods)
    if encoder_objective == "relations":
        return Objective(MultiplexInfomax, ("corruption", "readout"), _each_relation)
    if settings.negatives == "batch":
        return Objective(InfoGraph, ("readout",), _graph_lists)
    if settings.negatives == "other-graph" or (graph is not None and graph.sizes is not None):
        return Objective(MultiGraphInfomax, ("corruption", "readout"), _graph_lists)
    return Objective(DeepGraphInfomax, ("corruption", "readout"), _whole_or_sampled)


def _neighbourhoods(source: GraphSource, settings: Settings) -> Batches:
    size = max(settings.batch_size or _NODES_PER_SAMPLE, 2)  # a node alone has no negatives
    log.info("training on random walks from %d nodes at a time", min(size, source.num_nodes))
    if source.stored_features(dense=True) <= backend_of(source.device).most_expanded_values:
        source.load(dense=True)
    return Neighbourhoods(source, size, settings.seed)


def _each_relation(source: GraphSource, settings: Settings) -> Batches:
    if settings.batch_size is not None or settings.negatives != "corrupted":
        raise DGIError("the multiplex encoder trains on the whole graph, with corrupted negatives")
    relations = source.preprocessor.relations
    job = f"training on {len(relations):,} relations at once"
    size = len(relations) * _full_batch_bytes(source, settings)
    require_memory(size, job, "lower dim, or use the default model")
    sources = source.along(relations) if len(relations) > 1 else [source]
    return WholeGraph([own.view() for own in sources])


def _graph_lists(source: GraphSource, settings: Settings) -> Batches:
    count = 0 if source.graph.sizes is None else len(source.graph.sizes)
    if settings.negatives != "corrupted" and count < 2:
        raise DGIError(f"negatives={settings.negatives!r} needs a list of two graphs or more")
    size = settings.batch_size or _NODES_PER_LIST * count // source.num_nodes
    size = max(size, 2 if settings.negatives == "batch" else 1)
    log.info("training on %d of the graphs at a time", min(size, count))
    _warn_of_unused_fanouts(settings)
    return GraphLists(source, size, settings.negatives == "other-graph", settings.seed)


def _full_batch_bytes(source: GraphSource, settings: Settings) -> int:
    graph = source.graph
    # Both views' patches are held once for one layer, and about five times for each further one.
    patches = 2 * graph.num_nodes * settings.dim * (2 + 5 * (settings.layers - 1))
    patches *= backend_of(source.device).memory_factor
    return 4 * (patches + 3 * source.stored_features()) + 80 * graph.num_edges


def _whole_or_sampled(source: GraphSource, settings: Settings) -> Batches:
    graph = source.graph
    needed = _full_batch_bytes(source, settings)
    size = settings.batch_size
    if size is None and (graph.mapped or not fits(needed, source.device)):
        size = _NODES_PER_SAMPLE
    if size is None or size >= graph.num_nodes:
        log.info("training full-batch, in about %.1f GB", needed / 1e9)
        _warn_of_unused_fanouts(settings)
        return WholeGraph(source.view())
    fanouts = [settings.fanout] * (settings.layers - 1) + [settings.last_fanout]
    message = "training on samples: %d nodes at a time, fan-outs %s; full-batch needs about %.1f GB"
    log.info(message, size, fanouts, needed / 1e9)
    return Subgraphs(source, size, fanouts, settings.seed)


def _warn_of_unused_fanouts(settings: Settings) -> None:
    if (settings.fanout, settings.last_fanout) != (Settings.fanout, Settings.last_fanout):
        log.warning("fanout and last_fanout have no effect, as this fit samples no neighbours")
