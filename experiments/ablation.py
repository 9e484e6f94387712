"""Validation scores of the default model with one part removed or replaced."""

import argparse
from functools import cache, partial
from statistics import fmean
from unittest.mock import patch

import numpy as np
import torch

import dgi
from common import header, row
from dgi.evaluate import logistic_probe
from dgi.graph import View
from dgi.graph.scaling import Scaling
from dgi.nn import multiscale
from dgi.ops import product

GRAPHS = ["cora", "pubmed", "actor", "texas", "squirrel-filtered", "tolokers"]


@cache
def whole(graph, seed):
    model = dgi.DGI(seed=seed)
    return model.fit_transform(graph), model.model_.encoder.channels


def without(channel):
    def embed(graph, seed):
        vectors, channels = whole(graph, seed)
        return np.delete(vectors, channels[channel], axis=1)

    return embed


def changed(constants=None, **settings):
    def embed(graph, seed):
        with patch.dict(vars(multiscale), constants or {}):
            return dgi.DGI(seed=seed, **settings).fit_transform(graph)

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


VARIANTS = {
    "auto": lambda graph, seed: whole(graph, seed)[0],
    "Untrained": changed(steps=0),
    "Training-free propagation": propagated,
    **{f"No {name} channel": without(name) for name in ("own", "context", "role", "mixed")},
    "Agreement fixed at 0.5": changed({"agreement": lambda *_: 0.5}),
    "One hop, not five": changed({"Constants": partial(multiscale.Constants, hops=1)}),
    "Random axes, not principal ones": changed({"principal_axes": random_axes}),
    "No dropout": changed(dropout_rate=1e-9),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=GRAPHS)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    datasets = [dgi.datasets.load(name) for name in options.graphs]
    header("Variant", *options.graphs, "Mean")
    for name, embed in VARIANTS.items():
        means = [
            fmean(
                logistic_probe(embed(d.graph, seed), d.labels, d.split(seed), d.metric).validation
                for seed in range(options.seeds)
            )
            for d in datasets
        ]
        row(name, *(f"{mean:.1f}" for mean in [*means, fmean(means)]))


if __name__ == "__main__":
    main()
