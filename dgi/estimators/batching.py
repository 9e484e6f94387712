"""Choosing how a graph reaches the training loop: whole, as samples, or a few graphs at a time."""

import logging
from dataclasses import replace

from dgi.errors import DGIError
from dgi.estimators.base import S
from dgi.graph import Adjacency, Batches, GraphLists, Source, Streamed, Subgraphs, Walks, WholeGraph
from dgi.nn import Encoder
from dgi.settings import MULTISCALE, Settings
from dgi.train import Team, fits

log = logging.getLogger(__name__)

_NODES_PER_SAMPLE = 256
_NODES_PER_LIST = 4096
# A batch's loss is noisy, so early stopping waits up to this many times as long for a lower one.
_PATIENCE_FACTOR = 10


def placed(streamed: Streamed, own_encoder: object = None) -> Source:
    """The graph on the device, unless it is in a folder or too large."""
    graph = streamed.graph
    if graph.mapped or not fits(8 * graph.features.size + 16 * graph.num_edges, streamed.device):
        return streamed
    view = streamed.resident()
    if isinstance(own_encoder, Encoder | None):
        return view
    return replace(view, table=view.table.to_dense())  # once, not at every step


def choose_batches(streamed: Streamed, source: Source, settings: Settings) -> Batches:
    graph, size, seed = streamed.graph, settings.batch_size, settings.seed
    if settings.encoder == MULTISCALE:
        size = max(size or _NODES_PER_SAMPLE, 2)  # a node alone has no negatives
        log.info("training on random walks from %d nodes at a time", min(size, graph.num_nodes))
        return Walks(source, size, seed)
    if settings.negatives != "corrupted" and (graph.sizes is None or len(graph.sizes) < 2):
        raise DGIError(f"negatives={settings.negatives!r} needs a list of two graphs or more")
    if graph.sizes is not None:
        size = size or _NODES_PER_LIST * len(graph.sizes) // graph.num_nodes
        size = max(size, 2 if settings.negatives == "batch" else 1)
        log.info("training on %d of the graphs at a time", min(size, len(graph.sizes)))
        adjacency = Adjacency(graph.adjacency, graph.directed, source.device)
        others = settings.negatives == "other-graph"
        return GraphLists(source, adjacency, graph.sizes, size, others, seed)

    needed = _full_batch_bytes(streamed, settings)
    if size is None and (graph.mapped or not fits(needed, source.device)):
        size = _NODES_PER_SAMPLE
    if size is None or size >= graph.num_nodes:
        log.info("training full-batch, in about %.1f GB", needed / 1e9)
        return WholeGraph(source.resident())
    fanouts = [settings.fanout] * (settings.layers - 1) + [settings.last_fanout]
    message = "training on samples: %d nodes at a time, fan-outs %s; full-batch needs about %.1f GB"
    log.info(message, size, fanouts, needed / 1e9)
    return Subgraphs(source, size, fanouts, seed)


def in_steps(settings: S, batches: Batches, team: Team, usual: tuple[int, int] | None = None) -> S:
    """`settings` with its epochs in steps. `usual` has default epochs, and their least steps."""
    epochs, least = (settings.epochs, 1) if settings.epochs or not usual else usual
    if settings.steps is not None or epochs is None:
        return settings
    per_step = team.size * settings.accumulate
    return replace(settings, steps=max(-(-epochs * batches.per_epoch // per_step), least))


def scheduled(settings: Settings, batches: Batches, team: Team) -> Settings:
    """`settings` with its epochs and patience in steps."""
    settings = in_steps(settings, batches, team)
    if isinstance(batches, Walks):
        return settings
    return replace(settings, patience=settings.patience * min(batches.per_epoch, _PATIENCE_FACTOR))


def _full_batch_bytes(streamed: Streamed, settings: Settings) -> int:
    graph = streamed.graph
    # Both views' patches are held once for one layer, and about five times for each further one.
    patches = 2 * graph.num_nodes * settings.dim * (2 + 5 * (settings.layers - 1))
    return int(4 * (patches + 3 * graph.features.size) + 80 * graph.num_edges)
