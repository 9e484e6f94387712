"""DeViSE on CIFAR-100: label vectors, losses, baselines, the bias to seen labels, and speed."""

import argparse
import time

import numpy as np
from sklearn.linear_model import LogisticRegression

import dgi
from common import header, machine, row
from corpora import data_file
from dgi.estimators.devise.labels import unit_vectors
from dgi.recipes.trials import kept_vectors

BOUNDS = ["hinge", "first-violator", "infonce", "l2"]
SMALL, LARGE = (f"sentence-transformers/all-{name}-v2" for name in ("MiniLM-L6", "mpnet-base"))


def cifar():
    data = dgi.datasets.ZERO_SHOT["cifar100"]()
    return data, kept_vectors(data.inputs, "facebook/dinov2-small").vectors


def label_spaces(data):
    return {
        "GloVe": dgi.read_embeddings(data_file("images/cifar100.glove.100d.txt")),
        "MiniLM, names": unit_vectors(dict.fromkeys(data.descriptions, ""), SMALL),
        "MPNet, names": unit_vectors(dict.fromkeys(data.descriptions, ""), LARGE),
        "MiniLM, descriptions": unit_vectors(data.descriptions, SMALL),
        "MPNet, descriptions": unit_vectors(data.descriptions, LARGE),
    }


def zero_shot(data, x, folds, seeds):
    header("Label vectors", *BOUNDS)
    for name, vectors in label_spaces(data).items():
        cells = []
        for bound in BOUNDS:
            scores = []
            for seed in range(seeds):
                for taught, asked in folds:
                    known, hidden = np.isin(data.labels, taught), np.isin(data.labels, asked)
                    model = dgi.DeViSE(bound=bound, seed=seed)
                    model.fit(x[known], data.labels[known], label_vectors=vectors)
                    scores.append(model.score(x[hidden], data.labels[hidden], asked)["hit@1"])
            cells.append(f"{np.mean(scores):.1f}")
        row(name, *cells)


def choice(data, x, seeds):
    """The table that settings are chosen on: each quarter of the seen classes is held out."""
    quarters = [data.seen[start::4] for start in range(4)]
    zero_shot(data, x, [(np.setdiff1d(data.seen, held), held) for held in quarters], 1)


def unseen(data, x, seeds):
    zero_shot(data, x, [(data.seen, np.setdiff1d(data.labels, data.seen))], seeds)


def hierarchy():
    names = dict(
        line.split(" ", 1) for line in data_file("images/class_names.txt").read_text().splitlines()
    )
    links = np.loadtxt(data_file("images/cifar.parent-child.txt"), str)
    # Inner nodes keep their numbers, since some share a leaf's name.
    return [[names[node] if int(node) < 100 else node for node in link] for link in links]


def everything(data, x, seeds):
    """All 100 labels compete, for the unseen classes' images and a fifth of the others."""
    vectors, tree, names = unit_vectors(data.descriptions, LARGE), hierarchy(), [*data.descriptions]
    results = {}
    for seed in range(seeds):
        train = np.isin(data.labels, data.seen) & (np.random.default_rng(seed).random(len(x)) < 0.8)
        known, test = (x[train], data.labels[train]), x[~train]
        softmax = LogisticRegression(alpha=10, max_iter=1000).fit(*known)
        learned = dgi.DeViSE(seed=seed).fit(*known, label_vectors="learned")
        l2, hinge = (
            dgi.DeViSE(bound=b, seed=seed).fit(*known, label_vectors=vectors)
            for b in ("l2", "hinge")
        )
        for name, best in {
            "Softmax": softmax.classes_[(-softmax.decision_function(test)).argsort(1)[:, :5]],
            "Learned vectors (WSABIE)": learned.predict(test, k=5),
            "L2": l2.predict(test, names, 5),
            "Hinge, with no penalty": hinge.predict(test, names, 5, seen_penalty=0),
            "Hinge (the default)": hinge.predict(test, names, 5),
        }.items():
            scores = dgi.evaluate.ranking_scores(best, data.labels[~train], names, data.seen, tree)
            results.setdefault(name, []).append([*scores.values()])
    header("Model", *scores)
    for name, runs in results.items():
        row(name, *(f"{score:.1f}" for score in np.mean(runs, 0)))


def speed(*_):
    random = np.random.default_rng(0)
    inputs, vectors = (random.standard_normal((n, 500), np.float32) for n in (10_000, 20_000))
    table = dgi.Embeddings([*map(str, range(len(vectors)))], vectors)
    model = dgi.DeViSE(steps=5).fit(inputs[:500], np.arange(500) % 50, label_vectors=table)
    start = time.perf_counter()
    model.predict(inputs, table.ids, k=5)
    print(f"Top 5 of 20,000 for 10,000: {time.perf_counter() - start:.2f} s; {machine()}")


if __name__ == "__main__":
    tables = {"choice": choice, "unseen": unseen, "everything": everything, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for table in options.tables:
        tables[table](*(() if table == "speed" else cifar()), options.seeds)
