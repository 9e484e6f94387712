"""Edges that a label-free check holds out. A hash chooses them, so no second graph is needed."""

import numpy as np
from torch import Tensor

from dgi.graph.edges import Edges
from dgi.typing import Floats, Integers

_WANTED_EDGES = 2000
_LEAST_SHARE = 0.001
_MOST_SHARE = 0.1
_RANGE = 1 << 24


def pair_chances[Keys: (Integers, Tensor)](one: Keys, other: Keys) -> Keys:
    """Return a fixed number from 0 to 1 for each pair of int64 keys, in either order."""
    bits = (one + other) * 0x2545F4914F6CDD1D ^ (one ^ other) * 0x5851F42D4C957F2D
    bits = (bits ^ bits >> 29) * 0x3C79AC492BA7B653
    return (bits >> 32 & _RANGE - 1) / _RANGE


def held_out_share(edges: Edges) -> float:
    """Return the share to hold out: enough edges for a score, and few enough to cost nothing."""
    count = len(edges.sources) / (1 if edges.directed else 2)
    return float(np.clip(_WANTED_EDGES / count, _LEAST_SHARE, _MOST_SHARE))


def held_out_edges(edges: Edges, share: float, keys: Integers | None = None) -> Integers:
    """Return a sample of the edges whose chance is below `share`, [2, edges].

    `keys` has an int64 for each node, and defaults to the row numbers.
    """
    ends = edges.sample(round(2 * _WANTED_EDGES / share), np.random.default_rng(0))
    sources, targets = ends if keys is None else keys[ends]
    return np.asarray(ends[:, pair_chances(sources, targets) < share])


def auc(positives: Floats, negatives: Floats) -> float:
    """Return the chance that a positive scores above a negative. A tie counts half."""
    ordered = np.sort(negatives)
    ranks = ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right")
    return float(ranks.mean() / (2 * len(negatives)))


def auc_error(count: int) -> float:
    """Return the standard error of the AUC of `count` positives that are no different."""
    return float((12 * max(count, 0.1)) ** -0.5)
