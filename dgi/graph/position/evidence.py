"""Telling whether a graph's ids name the nodes that a model knows, or only look like theirs."""

from __future__ import annotations

import logging
import re
from typing import TYPE_CHECKING

import numpy as np

from dgi.graph.graph import Graph
from dgi.graph.held_out import auc, auc_error
from dgi.graph.position.hashing import Hashes
from dgi.typing import Integers

if TYPE_CHECKING:
    from dgi.graph.position.stored import Placement

log = logging.getLogger(__name__)

_REMEMBERED_EDGES = 128
_SHARE_THAT_REMAINS = 0.75
_SAMPLED_EDGES = 2048
_FEW_PAIRS = 64
_STANDARD_ERRORS = 2.5
# Edges that are all new must show this share of the lead that held-out ones had over chance.
_SHARE_OF_LEAD = 0.5
_LEAST_LEAD = 0.05
# The edges of a small piece of the fitted graph score so high against any two of its nodes.
_AUC_OF_A_PIECE = 0.95
# Counted ids, such as 7, n7 or user:7, which unrelated graphs share.
_COUNTED = re.compile(r"\D*(\d{1,12})")
_SPARSEST_COUNT = 10
_NO_POSITION = "so its nodes get no position; for those, fit a new model"


def remembered_edges(graph: Graph, hashes: Hashes) -> Hashes:
    """Return a few random edges by the hashes of their ends, [2, edges]."""
    return hashes[graph.edges.sample(_REMEMBERED_EDGES, np.random.default_rng(0))]


def has_most_of(graph: Graph, hashes: Hashes, remembered: Hashes) -> bool:
    """Tell whether the graph has most of those edges, as the fitted one or a grown one does."""
    nodes = np.flatnonzero(np.isin(hashes, remembered[1]))
    sources = hashes[graph.edges.checked(graph.edges.sources[graph.edges.entries(nodes)])]
    pairs = 3 * np.repeat(hashes[nodes], graph.edges.degree(nodes)) + sources
    return bool(np.isin(3 * remembered[1] + remembered[0], pairs).mean() >= _SHARE_THAT_REMAINS)


def is_related(graph: Graph, placement: Placement, held_out_auc: float) -> bool:
    """Tell whether stored positions predict this graph's edges, and log the answer.

    Where there are too few edges to tell, it trusts ids that no other graph would have by chance.
    """
    known = placement.row_of >= 0
    if not known.any():
        log.warning("this graph has no id in common with the model's, %s", _NO_POSITION)
        return False
    random = np.random.default_rng(0)
    pairs = _pairs_of_known_nodes(graph, known, random)
    score = 0.5
    against_any = 0.5
    if pairs.size:
        one, other = placement[pairs[0]], placement[pairs[1]]
        cosines = (one * other).sum(1)
        # Against the same ends shuffled, since hubs may well have low numbers in any graph.
        score = auc(cosines, (one * random.permutation(other)).sum(1))
        anyone = np.asarray(random.choice(placement.stored, 256), np.float32)
        anyone /= np.linalg.norm(anyone, axis=1, keepdims=True).clip(min=1)
        against_any = auc(cosines, (one[:64] @ anyone.T).ravel())
    margin = _STANDARD_ERRORS * auc_error(pairs.shape[1])
    needed = 0.5 + max(_SHARE_OF_LEAD * (held_out_auc - 0.5), _LEAST_LEAD)
    if _are_counted(graph, np.flatnonzero(known), len(placement.stored)):
        related = score > max(needed, 0.5 + margin)
    else:
        related = score > needed - margin
    related = related or against_any > max(_AUC_OF_A_PIECE, 0.5 + margin)
    evidence = (
        f"AUC {max(score, against_any) if related else score:.2f} on {pairs.shape[1]:,} pairs"
    )
    if related:
        log.info("this graph's edges fit the model's positions (%s), so those are used", evidence)
    else:
        log.warning(
            "this graph's edges do not fit the model's positions (%s), and its ids seem to name "
            "other nodes, %s",
            evidence,
            _NO_POSITION,
        )
    return related


def _pairs_of_known_nodes(graph: Graph, known: np.ndarray, random: np.random.Generator) -> Integers:
    """Return distinct pairs, [2, pairs], that are linked or, if few are, share a neighbour."""
    edges = graph.edges
    ends = edges.sample(16 * _SAMPLED_EDGES, random)
    pairs = ends[:, known[ends].all(0)]
    if pairs.shape[1] < _FEW_PAIRS:
        for shared, other in (ends[:, ends[0].argsort()], ends[::-1]):
            beside = np.stack([other[:-1], other[1:]])[:, shared[:-1] == shared[1:]]
            pairs = np.hstack([pairs, beside[:, known[beside].all(0)]])
    pairs = pairs[:, random.permutation(pairs.shape[1])[: 2 * _SAMPLED_EDGES]]
    _, firsts = np.unique(pairs.min(0) << 32 | pairs.max(0), return_index=True)
    return pairs[:, np.sort(firsts)[:_SAMPLED_EDGES]]


def _are_counted(graph: Graph, nodes: Integers, stored: int) -> bool:
    if graph.given_ids is None:
        return True
    found = [_COUNTED.fullmatch(graph.ids[node]) for node in nodes[:100]]
    most = _SPARSEST_COUNT * max(stored, graph.num_nodes)
    return all(match and int(match[1]) < most for match in found)
