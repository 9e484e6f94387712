"""Generated graphs whose nodes lie in known groups."""

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize


def group_edges(nodes, groups=10, degree=10, inside=0.9, seed=0):
    """A table of edges, of which the share `inside` stays in a group, and the groups by id."""
    random = np.random.default_rng(seed)
    sources, strangers = random.integers(nodes, size=(2, nodes * degree // 2))
    mates = random.integers(nodes // groups, size=len(sources)) * groups + sources % groups
    targets = np.where(random.random(len(sources)) < inside, mates, strangers)
    edges = pd.DataFrame({"source": sources, "target": targets}).astype(str)
    return edges, pd.Series(np.arange(nodes) % groups, np.arange(nodes).astype(str))


def purity(embeddings, groups, ids=None):
    """The share of the ten nearest nodes that are in a node's own group."""
    vectors = normalize(embeddings.vectors)
    own = groups[list(embeddings.ids)].to_numpy()
    rows = np.arange(min(len(own), 500))
    if ids is not None:
        rows = pd.Index(embeddings.ids).get_indexer(ids)
    nearest = (-vectors[rows] @ vectors.T).argsort(1)[:, 1:11]
    return (own[nearest] == own[rows, None]).mean()
