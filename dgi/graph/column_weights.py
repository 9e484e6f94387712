"""Keeping columns such as names and addresses from drowning the others.

Their many rare words would weigh more than all the numbers beside them. What gives them away,
without labels, is that nearby nodes share them no more than any two nodes do.
"""

import logging
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dgi.errors import few
from dgi.features import Field
from dgi.graph.graph import Graph
from dgi.graph.scaling import Scaling
from dgi.typing import Integers

log = logging.getLogger(__name__)

_MANY_TOKENS = 32
_SAMPLED_EDGES = 8192
_LEAST_CORRELATION = 0.015
# Together, such columns get at most this share of the others' variance.
_SHARE_OF_THE_REST = 0.03


def with_junk_turned_down(graph: Graph, scaling: Scaling) -> tuple[Scaling, int]:
    """Return the scaling with such columns turned down, and how many features may be of use."""
    useful = scaling.gain != 0
    encoding = graph.nodes.encoding
    spans = {} if encoding is None else encoding.spans()
    suspects = {field: span for field, span in spans.items() if len(field.tokens) > _MANY_TOKENS}
    if not suspects or scaling.kind != "columns":
        return scaling, int(useful.sum())
    random = np.random.default_rng(0)
    neighbours, nodes = graph.edges.sample(_SAMPLED_EDGES, random)
    # Two steps too, for graphs in which like nodes share neighbours but are not linked.
    pairs = [(nodes, neighbours), (nodes, graph.edges.random_neighbours(neighbours, random))]
    correlations: dict[Field, float] = {}
    for owner in {field.node_type for field in suspects}:
        own = {field: span for field, span in suspects.items() if field.node_type == owner}
        found = np.max([_correlations(graph, scaling, *pair, own) for pair in pairs], 0)
        correlations |= dict(zip(own, found, strict=True))

    junk = np.zeros(len(useful), bool)
    names = []
    for field, span in suspects.items():
        if correlations[field] < _LEAST_CORRELATION:
            junk[span] = True
            useful[span] &= field.kind != "text"
            names.append(field.title)
    sample = sp.csr_array(scaling.apply(graph.nodes, graph.nodes.sample_rows()), dtype=float)
    squares = (sample * sample).mean(0)
    allowed = _SHARE_OF_THE_REST * squares[~junk].sum()
    if 0 < allowed < squares[junk].sum():
        log.info("nearby nodes do not share these columns, so they count less: %s", few(names))
        gain = np.where(junk, np.sqrt(allowed / squares[junk].sum()), 1)
        gain *= np.sqrt(squares.sum() / (gain**2 @ squares))
        scaling = replace(scaling, gain=scaling.gain * gain)
    return scaling, int(useful.sum())


def _correlations(
    graph: Graph, scaling: Scaling, one: Integers, other: Integers, spans: dict[Field, slice]
) -> list[float]:
    """Return, for each span of columns, how alike its rows are at the two ends of these pairs."""
    listed = ~graph.nodes.featureless
    owner = next(iter(spans)).node_type
    if owner is not None and graph.nodes.types is not None:
        listed &= graph.nodes.types.flags(owner)
    usable = (one != other) & listed[one] & listed[other]
    if not usable.any():
        return [0.0] * len(spans)
    first, second = (
        sp.csr_array(scaling.apply(graph.nodes, nodes[usable]), dtype=float)
        for nodes in (one, other)
    )
    covariances = (first * second).mean(0) - first.mean(0) * second.mean(0)
    variances = (first * first).mean(0) - first.mean(0) ** 2
    return [covariances[span].sum() / max(variances[span].sum(), 1e-30) for span in spans.values()]
