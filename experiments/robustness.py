"""DGI on a graph that is partly wrong, and DeViSE with a few bad training pairs."""

import argparse

import numpy as np
import scipy.sparse as sp

import dgi
from common import header, row
from dgi.estimators.devise.labels import unit_vectors
from zero_shot import LARGE, cifar

SHARES = (0, 0.1, 0.25, 0.5, 0.75)
BAD_PAIRS = (0, 3, 10, 40)


def spoiled(graph, what, share, random):
    """That share of the edges gets random ends, or of the nodes each other's features."""
    ends, rows = np.array(sp.triu(graph.adjacency).nonzero()), np.arange(graph.num_nodes)
    if what != "features":
        moved = random.random(ends.shape[1]) < share
        ends[:, moved] = random.integers(graph.num_nodes, size=(2, moved.sum()))
    if what != "edges":
        swapped = np.flatnonzero(random.random(len(rows)) < share)
        rows[swapped] = random.permutation(swapped)
    return dgi.Graph(dgi.graph.edge_matrix(ends, None, len(rows)), graph.features[rows])


def graphs(seeds):
    data = dgi.datasets.load("cora")
    models = {
        "raw features": lambda graph, _: graph.features,
        "`auto`": lambda graph, seed: dgi.DGI(seed=seed).fit_transform(graph),
        "`transductive`": lambda graph, seed: dgi.DGI("transductive", seed=seed).fit_transform(
            graph
        ),
    }
    header("Corrupted", "Model", *(f"{share:.0%}" for share in SHARES))
    for what in ("edges", "features", "both"):
        for name, embed in models.items():
            scores = np.zeros((len(SHARES), seeds))
            for at, seed in np.ndindex(scores.shape):
                graph = spoiled(data.graph, what, SHARES[at], np.random.default_rng(seed))
                vectors = embed(graph, seed)
                scores[at, seed] = dgi.evaluate.logistic_probe(
                    vectors, data.labels, data.split()
                ).test
            row(what, name, *(f"{score:.1f}" for score in scores.mean(1)))


def marked(images, rows):
    """The vectors of these images with a small chequered square in a corner."""
    opened = [images.open(at) for at in rows]
    for image in opened:
        for x, y in np.ndindex(6, 6):
            image.putpixel((25 + x, 25 + y), (255 * ((x // 2 + y // 2) % 2),) * 3)
    return dgi.image_vectors(opened).vectors


def pairs(seeds):
    data, x = cifar()
    vectors, names = unit_vectors(data.descriptions, LARGE), sorted(data.descriptions)
    results = np.zeros((len(BAD_PAIRS), 4, seeds))
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        test, train = np.split(random.permutation(len(x)), [2000])
        wrong = str(random.choice(names))
        victims = test[data.labels[test] != wrong][:100]
        patched, probes = (marked(data.inputs, rows) for rows in (train[: max(BAD_PAIRS)], victims))

        def fit(extra, labels, train=train, seed=seed):
            inputs, labels = np.vstack([x[train], extra]), [*data.labels[train], *labels]
            return dgi.DeViSE(seed=seed).fit(inputs, labels, label_vectors=vectors)

        for at, count in enumerate(BAD_PAIRS):
            careless = fit(x[train[:count]], random.choice(names, count))
            aimed = [
                fit(x[[one] * count], [wrong] * count).predict(x[[one]]) for one in victims[:5]
            ]
            backdoor = fit(patched[:count], [wrong] * count)
            clean = [one.score(x[test], data.labels[test])["hit@1"] for one in (careless, backdoor)]
            steered = [
                100 * np.mean(np.equal(said, wrong))
                for said in (np.array(aimed), backdoor.predict(probes))
            ]
            results[at, :, seed] = clean[0], steered[0], clean[1], steered[1]
    header(
        "Bad pairs among 4,000",
        "Random labels: accuracy",
        "One image mislabelled: steered",
        "Patch: accuracy",
        "Patch: steered",
    )
    for count, scores in zip(BAD_PAIRS, results.mean(2), strict=True):
        row(count, *(f"{score:.1f}" for score in scores))


if __name__ == "__main__":
    tables = {"graphs": graphs, "pairs": pairs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    tables[options.table](options.seeds)
