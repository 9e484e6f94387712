"""Validation scores of the default model with one part removed or replaced."""

import argparse
import logging
import warnings
from functools import cache, lru_cache, partial
from statistics import fmean
from unittest.mock import patch

import numpy as np
import torch

import dgi
from common import header, row
from dgi.evaluate import logistic_probe
from dgi.graph import View
from dgi.graph.position import fitting
from dgi.graph.scaling import Scaling
from dgi.nn import multiscale
from dgi.ops import product
from edge_tasks import TASKS

GRAPHS = {
    "features": [
        *("cora", "citeseer", "pubmed", "facebook"),
        *("actor", "texas", "squirrel-filtered", "tolokers"),
    ],
    "edges": [
        "blogcatalog",
        "wikipedia",
        "dblp-authors",
        "aminer",
        "wn18rr",
        "cora-edges",
        "airports",
    ],
}


@lru_cache(maxsize=32)
def whole(graph, seed):
    model = dgi.DGI(seed=seed)
    return model.fit_transform(graph), model.model_.encoder.channels


def without(channel):
    def embed(graph, seed):
        vectors, channels = whole(graph, seed)
        return np.delete(vectors, channels[channel], axis=1)

    return embed


def changed(constants=None, module=multiscale, **settings):
    def embed(graph, seed):
        with patch.dict(vars(module), constants or {}):
            return dgi.DGI(seed=seed, **settings).fit_transform(graph)

    return embed


def position_alone(graph, seed):
    vectors, channels = whole(graph, seed)
    return vectors[:, channels["position"]]


def without_scale(scale):
    def embed(graph, seed):
        vectors, channels = whole(graph, seed)
        start = channels["position"].start
        columns = fitting.scale_columns(vectors.shape[1] - start)[scale]
        return np.delete(vectors, slice(start + columns.start, start + columns.stop), axis=1)

    return embed


def random_axes(table, gains, count):
    features = table.shape[1]
    return torch.linalg.qr(torch.randn(features, min(count, features))).Q


def propagated(graph, seed):
    """The default's diffusion on all the scaled features, with no weights at all."""
    view = View.of(graph, Scaling.fit(graph.nodes, "columns").apply(graph.nodes))
    diffused = features = view.x - view.x.mean(0)
    for _ in range(multiscale.Constants.hops):
        diffused = product(view.adjacency.hop.symmetric, diffused).lerp(
            features, multiscale.Constants.restart
        )
    return diffused.numpy()


COMMON = {
    "auto": lambda graph, seed: whole(graph, seed)[0],
    "Untrained": changed(steps=0),
    "No position": changed(structure="never"),
}
VARIANTS = {
    "features": COMMON
    | {
        "Training-free propagation": propagated,
        **{f"No {name} channel": without(name) for name in ("own", "context", "role", "mixed")},
        "Agreement fixed at 0.5": changed({"agreement": lambda *_: 0.5}),
        "Position's weight fixed at 0.5": changed({"_position_ratio": lambda *_: 0.5}),
        "One hop, not five": changed({"Constants": partial(multiscale.Constants, hops=1)}),
        "Random axes, not principal ones": changed({"principal_axes": random_axes}),
        "No dropout": changed(dropout_rate=1e-9),
    },
    "edges": COMMON
    | {
        "Position alone": position_alone,
        **{f"No {scale} columns": without_scale(scale) for scale in fitting.SHARES},
        "The scales' weights fixed": changed(
            {"_COARSE_WEIGHTS": (1, 1, 1), "_LINKED_WEIGHTS": (1, 1)}, fitting
        ),
    },
}

load = cache(dgi.datasets.load)


def validation_score(name, embed, seed):
    if name in TASKS:
        return TASKS[name](partial(embed, seed=seed), seed, validation=True)
    data = load(name)
    vectors = embed(data.graph, seed)
    return logistic_probe(vectors, data.labels, data.split(seed), data.metric).validation


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=GRAPHS)
    parser.add_argument("graphs", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    logging.disable()
    warnings.simplefilter("ignore")  # of labels that no training node has
    graphs = options.graphs or GRAPHS[options.table]
    header("Variant", *graphs, "Mean")
    for variant, embed in VARIANTS[options.table].items():
        seeds = range(options.seeds)
        means = [fmean(validation_score(name, embed, seed) for seed in seeds) for name in graphs]
        row(variant, *(f"{mean:.1f}" for mean in [*means, fmean(means)]))


if __name__ == "__main__":
    main()
