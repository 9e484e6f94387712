"""Test scores of the default model on ten graphs, beside raw features and the paper's DGI."""

import argparse
from math import nan
from statistics import fmean, pstdev

import dgi
from common import AUTO_GRAPHS, as_data, header, row
from dgi.evaluate import logistic_probe


def scores(data, vectors_by_seed):
    return [
        logistic_probe(vectors, data.labels, data.split(seed), data.metric).test
        for seed, vectors in enumerate(vectors_by_seed)
    ]


def papers_dgi(graph, pyg):
    """300 steps on unscaled features, as in PyG's example."""
    if not pyg:
        return dgi.DGI("transductive", scaling="none", steps=300).fit_transform(graph)
    from pyg_dgi import Peer

    peer = Peer(as_data(graph), tuned=True)
    peer.train(300)
    return peer.model.encoder(*peer.inputs).detach().numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=AUTO_GRAPHS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peer", choices=["dgi", "pyg", "none"], default="dgi", help="paper's DGI")
    options = parser.parse_args()
    header("Graph", "Raw features", "Paper's DGI", "auto")
    accuracies = []
    for name in options.graphs:
        data = dgi.datasets.load(name)
        splits = min(len(data.splits), options.seeds)
        raw = fmean(scores(data, [data.graph.features] * splits))
        paper = nan
        if options.peer != "none":
            paper = fmean(scores(data, [papers_dgi(data.graph, options.peer == "pyg")] * splits))
        fits = (dgi.DGI(seed=seed).fit_transform(data.graph) for seed in range(options.seeds))
        auto = scores(data, fits)
        row(name, f"{raw:.1f}", f"{paper:.1f}", f"{fmean(auto):.2f} ± {pstdev(auto):.1f}")
        if data.metric == "accuracy":
            accuracies.append((raw, paper, fmean(auto)))
    row("Mean accuracy", *(f"{fmean(column):.2f}" for column in zip(*accuracies, strict=True)))


if __name__ == "__main__":
    main()
