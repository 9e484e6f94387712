"""The default model on typed graphs, and on edges with values and times."""

import argparse
import logging
import sys
import tempfile
import warnings
from functools import cache
from time import perf_counter

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

import dgi
from common import header, machine, mean_and_spread, row, watched
from edge_tasks import DATA, planted_edges

TYPED = {"acm": "paper", "dblp": "author", "aminer": None, "imdb": None}


@cache
def typed_graph(name):
    """The graph, with the labelled type's features only, and the labels with their split."""
    folder = DATA / "typed" / name
    edges = folder / "edges.csv.gz"
    if name == "imdb":
        films = folder / "movies.csv.gz"
        graph = dgi.read_graph(edges, films, exclude=["title", "split"])
        return graph, pd.read_csv(films)
    nodes = [folder / "nodes.csv.gz"]
    nodes += [folder / f"features_{TYPED[name]}.npz"] if TYPED[name] else []
    labels = pd.read_csv(folder / "labels.csv.gz")
    return dgi.read_graph(edges, nodes), labels.assign(split=labels.split_20)


def macro_f1(vectors, labels, part):
    vectors = normalize(vectors)

    def score(model, split):
        rows = (labels.split == split).to_numpy()
        return 100 * f1_score(labels.label[rows], model.predict(vectors[rows]), average="macro")

    train = (labels.split == "train").to_numpy()
    models = [LogisticRegression(alpha=1 / c, max_iter=500) for c in (0.3, 1, 3, 10, 30, 100)]
    models = [model.fit(vectors[train], labels.label[train]) for model in models]
    return score(max(models, key=lambda model: score(model, "val")), part)


def classes(options):
    part = "val" if options.validation else "test"
    header("Graph", "Raw features", "Untrained", *options.presets, "auto's fit (s)")
    for name in options.graphs or TYPED:
        graph, labels = typed_graph(name)
        rows = graph.rows(labels.id)
        raw = (
            f"{macro_f1(sp.csr_array(graph.features)[rows], labels, part):.1f}"
            if graph.features.size
            else ""
        )
        models = [dgi.DGI(steps=0), *map(dgi.DGI, options.presets)]
        cells = []
        for model in models:
            seeds = range(options.seeds if model.settings.preset == "auto" else 1)
            fits = (model.clone(seed=seed).fit_transform(graph)[rows] for seed in seeds)
            cells.append(mean_and_spread(macro_f1(vectors, labels, part) for vectors in fits))
        start = perf_counter()
        dgi.DGI().fit(graph)
        row(name, raw, *cells, f"{perf_counter() - start:.1f}")


def probe(strength):
    return make_pipeline(StandardScaler(), LogisticRegression(alpha=1 / strength, max_iter=1000))


def fraud(edges, labels, metric, model, validation):
    """Three folds of the labelled nodes. To spare the others, validation has only half of them."""
    graph = dgi.read_graph(DATA / "edge_values" / edges, directed=True)
    labels = pd.read_csv(DATA / "edge_values" / labels).iloc[:: 2 if validation else 1, :2]
    embeddings = model.fit(graph).embed(graph)
    rows = embeddings.find(labels.iloc[:, 0])
    vectors = np.where(rows[:, None] >= 0, embeddings.vectors[rows], 0)
    truth = labels.iloc[:, 1].to_numpy()
    folds = StratifiedKFold(3, shuffle=True, random_state=model.settings.seed)
    scores = cross_val_predict(probe(0.1), vectors, truth, cv=folds, method="decision_function")
    return 100 * np.mean(
        [metric(truth[test], scores[test]) for _, test in folds.split(vectors, truth)]
    )


def racing(model, validation):
    """Fit before 2005, and embed the graph as it stood on each date. Returns both tasks' AUC."""
    folder = DATA / "edge_values/f1"
    results = pd.read_csv(folder / "results.csv.gz", parse_dates=["date"])
    tasks = [
        pd.read_csv(folder / f"task_driver_{name}.csv.gz", parse_dates=["date"])
        for name in ("dnf", "top3")
    ]
    part = "val" if validation else "test"
    tasks = [task[task.split.isin(["train", part])] for task in tasks]
    model.fit(dgi.read_graph(results[results.date < "2005"], bipartite=True))
    wanted = pd.concat(tasks).groupby("date").driverId.unique()
    vectors = {}
    for date, drivers in wanted.items():
        embeddings = model.embed(dgi.read_graph(results[results.date <= date], like=model))
        for driver in drivers:
            name = f"driverId:{driver}"
            vectors[driver, date] = embeddings[name] if name in embeddings else np.zeros(128)
    scores = []
    for task in tasks:
        inputs = np.stack([vectors[key] for key in zip(task.driverId, task.date, strict=True)])
        train = (task.split == "train").to_numpy()
        fitted = probe(0.01).fit(inputs[train], task.label[train])
        scores.append(
            100 * roc_auc_score(task.label[~train], fitted.decision_function(inputs[~train]))
        )
    return scores


def values(options):
    tasks = {
        "amlsim": lambda *given: [
            fraud(
                "amlsim/transactions.csv.gz",
                "amlsim/labels.csv.gz",
                average_precision_score,
                *given,
            )
        ],
        "bitcoin": lambda *given: [
            fraud("bitcoin_otc/edges.csv.gz", "bitcoin_otc/labels.csv.gz", roc_auc_score, *given)
        ],
        "f1": racing,
    }
    header("Task", "auto, dim=128")
    for name in options.graphs or tasks:
        runs = [
            tasks[name](dgi.DGI(dim=128, seed=seed), options.validation)
            for seed in range(options.seeds)
        ]
        row(name, "; ".join(map(mean_and_spread, zip(*runs, strict=True))))


def scale(_):
    """`dgi embed --dim 128` as a new process, on edges with three value columns and a time."""
    print(machine())
    header("Nodes", "Edges", "Seconds", "Peak resident GB")
    for nodes in (100_000, 1_000_000):
        (sources, targets), _ = planted_edges(nodes, degree=20)
        random = np.random.default_rng(0)
        columns = {
            "amount": random.lognormal(3, 2, len(sources)),
            "change": random.normal(size=len(sources)),
            "channel": pd.Categorical.from_codes(random.integers(3, size=len(sources)), [*"abc"]),
            "time": pd.to_datetime(random.integers(16e8, 17e8, len(sources)), unit="s"),
        }
        with tempfile.TemporaryDirectory() as folder:
            pd.DataFrame({"source": sources, "target": targets, **columns}).to_parquet(
                f"{folder}/e.parquet"
            )
            command = ["embed", "e.parquet", "--directed", "--dim", "128", "-o", "out.parquet"]
            seconds, peak, _ = watched([sys.executable, "-m", "dgi", *command], folder, quiet=True)
        row(f"{nodes:,}", f"{len(sources):,}", f"{seconds:.1f}", f"{peak:.2f}")


def main():
    tables = {table.__name__: table for table in (classes, values, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("graphs", nargs="*")
    parser.add_argument("--presets", nargs="+", default=["auto", "multiplex"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--validation", action="store_true", help="spare the test labels")
    options = parser.parse_args()
    logging.disable()
    warnings.simplefilter("ignore")
    tables[options.table](options)


if __name__ == "__main__":
    main()
