"""The stages of fitting a link predictor: hold out, embed, train, weigh, and train on all edges."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from dgi.errors import DGIError
from dgi.estimators.dgi import DGI
from dgi.estimators.links.blending import Blend, HeldOut, by_formula
from dgi.estimators.links.signals import Signals, normalised_adjacency, with_cold_nodes
from dgi.evaluate.links import without_edges
from dgi.evaluate.recommending import Links
from dgi.graph import Graph
from dgi.graph.device import GraphSource
from dgi.graph.position.fitting import scale_columns
from dgi.graph.summaries.times import first_times, has_times
from dgi.logs import quietly
from dgi.methods.links import LinkInfomax, smoothed
from dgi.mi import Dot, Infomax, InfoNCE
from dgi.settings import LinkSettings
from dgi.typing import Floats, Integers

log = logging.getLogger(__name__)

_TEMPERATURES = (0.12, 0.25)
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 5000
_LEAST_HELD_OUT = 10
# If no larger share was held out, smoothing over all edges makes up for it with no more training.
_NEGLIGIBLE_SHARE = 0.01
_LATEST_SHARE = 0.2  # of a source's edges, where they have times
_GROUP = 512
_STEPS_PER_EPOCH = 24
_LEAST_BATCH = 4096
_EPOCHS = 6
_LEAST_STEPS = 40
_MOST_TRIAL_STEPS = 32
_START_SIZE = 0.1
# From so many nodes on, the embedder is half as wide, since its width is most of a ranking's cost.
_MANY_NODES = 30_000


class Fitting:
    """One fit. Afterwards it holds the `embedder`, the `model`, its `losses` and its `settings`."""

    def __init__(
        self, settings: LinkSettings, device: torch.device, train: Callable[..., list[float]]
    ) -> None:
        self.settings = settings
        self.device = device
        self._train = train

    def run(self, graph: Graph) -> tuple[Signals, Blend, Tensor]:
        """Return the graph's signals, their blend, and weights that need no shared neighbours."""
        links = Links.of(graph, self.settings.relation)
        held = _held_out(graph, links, self.settings.seed)
        rest = without_edges(graph, held)
        rest_links = replace(Links.of(rest, self.settings.relation), joins=links.joins)
        if not graph.directed:  # where nodes of one type are linked, either end is a source
            held = np.hstack([held, held[::-1, links.joins[tuple(links.types[held[::-1]])]]])
        source, channels = self._embed(rest)
        temperature = self.settings.temperature or self._best_temperature(
            source, rest_links, channels, held
        )
        self.settings = replace(self.settings, temperature=temperature)
        self._fit_table(source, rest_links, channels, self.settings)
        signals = self._signals(
            rest, rest_links, source, channels, self.model.table, has_times(graph)
        )
        if not held.size:
            blend = by_formula(signals, temperature)
            return signals, blend, blend.weights

        held_out = HeldOut(signals, held)
        _, start = held_out.best_formula(temperature)
        blend = held_out.best_blend(start)
        without_paths = held_out.best_blend(start, paths=False) if signals.has_paths else blend
        log.info("chose the temperature %g and weighed the signals on held-out edges", temperature)
        if graph.num_edges - rest.num_edges > _NEGLIGIBLE_SHARE * graph.num_edges:
            source, channels = self._embed(graph)
            self._fit_table(source, links, channels, self.settings)
        else:
            source = self.embedder.prepare(graph)
            channels = _channels(self.embedder, source)
        final = self._signals(graph, links, source, channels, self.model.table, has_times(graph))
        return final, blend, without_paths.weights

    def signals_like(self, fitted: Signals, graph: Graph, embedder: DGI, table: Tensor) -> Signals:
        """Return the same signals for a later graph, whose nodes have these rows of the table."""
        links = Links.of(graph, self.settings.relation)
        source = embedder.prepare(graph)
        signals = self._signals(
            graph, links, source, _channels(embedder, source), table, fitted.recent is not None
        )
        if signals.count != fitted.count:
            raise DGIError("this graph links other types of node than the model's; fit a new model")
        return signals

    def _embed(self, graph: Graph) -> tuple[GraphSource, dict[str, Tensor]]:
        dim = 512 if graph.num_nodes < _MANY_NODES else 256
        self.embedder = DGI(
            dim=dim, structure="always", seed=self.settings.seed, device=self.device, progress=False
        )
        with quietly():
            source = self.embedder.fit_graph(graph)
        return source, _channels(self.embedder, source)

    def _best_temperature(
        self, source: GraphSource, links: Links, channels: dict[str, Tensor], held: Integers
    ) -> float:
        """Return the temperature whose short, narrow run ranks the held-out edges best."""
        gains = {}
        for temperature in _TEMPERATURES if held.size else ():
            short = replace(self.settings, temperature=temperature, dim=min(self.settings.dim, 64))
            with quietly():
                self._fit_table(source, links, channels, short, trial=True)
            signals = self._signals(source.graph, links, source, {}, self.model.table, False)
            gains[temperature], _ = HeldOut(signals, held).best_formula(temperature)
        return max(gains, key=gains.__getitem__, default=_TEMPERATURES[-1])

    def _fit_table(
        self,
        source: GraphSource,
        links: Links,
        channels: dict[str, Tensor],
        settings: LinkSettings,
        trial: bool = False,
    ) -> None:
        """Train a table that starts from the fine positions, for fewer steps in a `trial`."""
        table = torch.randn(source.num_nodes, settings.dim) / 100
        start = normalize(channels["fine"][:, : settings.dim])
        table[:, : start.shape[1]] += _START_SIZE * settings.dim**0.5 * start
        infomax = Infomax(Dot(settings.temperature or 1), InfoNCE())
        self.model = LinkInfomax(table, infomax).to(self.device)
        adjacency = normalised_adjacency(source.graph, self.device)
        pairs = torch.from_numpy(links.pairs()).to(self.device)
        count = pairs.shape[1]
        size = min(settings.batch_size or max(count // _STEPS_PER_EPOCH, _LEAST_BATCH), count)
        group = min(size, _GROUP)

        def batch(_: int) -> tuple[object, Tensor]:
            chosen = torch.randint(count, (size // group, group)).to(self.device)
            return adjacency, pairs[:, chosen].transpose(0, 1)

        steps = settings.steps
        if steps is None:
            steps = max(
                (settings.epochs or _EPOCHS) * count // size, 1 if settings.epochs else _LEAST_STEPS
            )
        if trial:
            steps = min(steps // 2, _MOST_TRIAL_STEPS)
        self.losses = self._train(self.model, batch, replace(settings, steps=steps))

    def _signals(
        self,
        graph: Graph,
        links: Links,
        source: GraphSource,
        channels: dict[str, Tensor],
        table: Tensor,
        timed: bool,
    ) -> Signals:
        trained = smoothed(table.detach().cpu(), normalised_adjacency(graph, torch.device("cpu")))
        trained = with_cold_nodes(trained, source.prepared, links.types)
        return Signals.of(graph, links, {"trained": trained, **channels}, timed)


def _channels(embedder: DGI, source: GraphSource) -> dict[str, Tensor]:
    """Return the default model's channels, with each scale of the positions by itself."""
    vectors = torch.from_numpy(embedder.transform(source))
    spans: dict[str, slice] = getattr(embedder.model_.encoder, "channels")  # noqa: B009
    blocks = {name: vectors[:, span] for name, span in spans.items() if span.stop > span.start}
    positions = blocks.pop("position")
    scales = scale_columns(positions.shape[1])
    return blocks | {name: positions[:, span] for name, span in scales.items()}


def _held_out(graph: Graph, links: Links, seed: int) -> Integers:
    """Choose distinct edges, [2, edges]: at random or, with times, some sources' latest."""
    pairs = links.pairs()
    if not graph.directed:  # an edge whose two ends could be sources is listed twice
        pairs = pairs[:, (pairs[0] < pairs[1]) | ~links.joins[tuple(links.types[pairs[::-1]])]]
    count = min(int(_HELD_OUT_SHARE * pairs.shape[1]), _MOST_HELD_OUT)
    random = np.random.default_rng(seed)
    chances: Floats = np.asarray(random.random(pairs.shape[1]))
    if has_times(graph):
        order = np.lexsort((chances, -first_times(graph, pairs), pairs[0]))
        pairs = pairs[:, order]
        later = np.arange(len(order)) - pairs[0].searchsorted(pairs[0])
        is_late = later + chances < _LATEST_SHARE * np.bincount(pairs[0])[pairs[0]]
        chances = np.where(is_late, random.random(graph.num_nodes)[pairs[0]], 1 + chances)
    return pairs[:, chances.argsort()[: count if count >= _LEAST_HELD_OUT else 0]]
