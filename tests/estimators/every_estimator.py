"""One short fit of each kind, for tests of what all estimators must do alike."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
import torch

import dgi
from dgi.estimators import information

DENSE = dgi.datasets.planted_graph(nodes=120, edges=500, features=12).graph
SPARSE = dgi.Graph(DENSE.adjacency, sp.random_array((120, 200), density=0.03, rng=0))
WEIGHTED = dgi.Graph(
    DENSE.adjacency * np.random.default_rng(0).uniform(1, 3, (120, 120)), DENSE.features
)
BARE = dgi.Graph(DENSE.adjacency, directed=True)
TWO_SIDES = dgi.read_graph({"user": np.arange(90) % 20, "item": np.arange(90) % 13})
FOLDER = Path(__file__).parents[2] / "datasets" / "shop"
SHOP = dgi.read_graph(
    [FOLDER / "orders.csv", FOLDER / "reviews.csv"], FOLDER / "customers.csv", typed=True
)
GRAPHS = [DENSE.subgraph(np.arange(start, start + 40)) for start in (0, 40, 80)]
SERIES = list(np.random.default_rng(0).normal(size=(4, 60, 3)))
ROWS = DENSE.features
DENSITY = torch.nn.Linear(12, 1)
LABELS = [*"abc"] * 40
VECTORS = {"a": [1, 0, 0], "b": [0, 1, 0], "c": [0, 1, 1]}


def _dgi(graph, preset="auto", **settings):
    def run(device):
        model = dgi.DGI(preset, dim=16, max_steps=3, epochs=None, device=device, **settings)
        whole = model.fit_transform(graph)
        some = model.embed(graph, dgi.as_graph(graph).ids[:3])
        model.partial_fit(graph, 1)  # its draws follow the weights' last bits, so it is only run
        return np.vstack([whole, some])

    return run


def _cpc(data, **settings):
    def run(device):
        model = dgi.CPC(dim=8, latent_dim=8, steps=2, device=device, **settings).fit(data)
        return model.transform(data, representation="c")

    return run


def _devise(inputs, backbone=None, **settings):
    def run(device):
        model = dgi.DeViSE(backbone, steps=3, device=device, **settings)
        return model.fit(inputs, LABELS, label_vectors=VECTORS).rank(inputs, k=2).scores

    return run


def _nce(device):
    return dgi.NCE(DENSITY, steps=3, device=device).fit(ROWS).log_prob(ROWS)


def _information(device):
    with patch.object(information, "_MOST_STEPS", 20):
        return np.array([dgi.mutual_information(ROWS[:, :1], ROWS[:, :2], device=device).nats])


# Each takes a device, and returns numbers that depend on all that was fitted.
RUNS = {
    "default": _dgi(DENSE),
    "default, sparse": _dgi(SPARSE),
    "default, expanded": _dgi(dgi.Graph(DENSE.adjacency, SPARSE.features[:, :100])),
    "default, weighted": _dgi(WEIGHTED),
    "default, edges only": _dgi(BARE),
    "default, two sides": _dgi(TWO_SIDES),
    "default, typed": _dgi(SHOP),
    "multiplex": _dgi(SHOP, "multiplex"),
    "transductive": _dgi(SPARSE, "transductive"),
    "edge flips": _dgi(DENSE, "transductive", corruption="flips", readout="attention"),
    "sampled": _dgi(WEIGHTED, "sampled", batch_size=16),
    "multigraph": _dgi(GRAPHS, "multigraph"),
    "infograph": _dgi(GRAPHS, "infograph"),
    "cpc on walks": _cpc(DENSE),
    "cpc on series": _cpc(SERIES, horizon=2),
    "devise on rows": _devise(ROWS),
    "devise on a graph": _devise(DENSE, dgi.DGI("transductive", dim=8, steps=1), fine_tune=1),
    "skip-gram": lambda device: dgi.SkipGram(dim=8, steps=3, device=device).fit_transform(DENSE),
    "nce": _nce,
    "information": _information,
}
