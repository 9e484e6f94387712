"""The link predictor: recommending, the AUC of held-out links, and its speed."""

import argparse
import logging
import sys
import tempfile
import warnings
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from sklearn.metrics import roc_auc_score
from sklearn.utils.extmath import randomized_svd

import dgi
import edge_tasks
from common import header, machine, mean_and_spread, row, watched
from dgi.evaluate import hold_out
from dgi.evaluate.recommending import Links, recommendation_scores
from edge_tasks import DATA

# Each has its k, and whether it is judged by recall or by NDCG.
RECOMMENDING = {
    "lastfm": (10, 1),
    "gowalla": (20, 0),
    "movielens": (10, 1),
    "movielens+films": (10, 1),
}


def split(name, validation):
    """The rows to fit, all rows whose items are never ranked, and the rows to find."""
    if name.startswith("movielens"):
        table = pd.read_csv(DATA / "links/movielens/ratings.csv.gz").sort_values(
            "timestamp", kind="stable"
        )
        table = table.rename(columns={"userId": "user", "movieId": "item"})
        for _ in range(1 + validation):
            late = table.groupby("user").timestamp.rank("first", pct=True) > 0.8
            table, wanted = table[~late], table[late]
        return table, table, wanted
    table = pd.read_csv(DATA / "links" / name / "interactions.csv.gz")
    train, held, test = (
        table[table.split == part][["user", "item"]] for part in ("train", "val", "test")
    )
    if validation:
        return train, train, held
    seen = pd.concat([train, held])
    return train if name == "lastfm" else seen, seen, test


def graph_of(name, fitted):
    films = None
    if name.endswith("films"):
        films = pd.read_csv(DATA / "links/movielens/movies.csv.gz").rename(
            columns={"movieId": "item"}
        )
    return dgi.read_graph(fitted, films, bipartite=True)


def judge(top, seen, wanted, k):
    """Recall and NDCG over all users with a wanted item. `top` has user and item, best first."""
    marked = top.merge(seen[["user", "item"]], how="left", indicator=True)
    top = marked[marked._merge == "left_only"].groupby("user").head(k)[["user", "item"]]
    hits = top.assign(gain=1 / np.log2(top.groupby("user").cumcount() + 2)).merge(
        wanted[["user", "item"]]
    )
    counts = wanted.groupby("user").size()
    ideal = np.cumsum(1 / np.log2(np.arange(k) + 2))[counts.clip(upper=k) - 1]
    found = hits.groupby("user").gain.agg(["size", "sum"]).reindex(counts.index, fill_value=0)
    return 100 * (found["size"] / counts).mean(), 100 * (found["sum"] / ideal).mean()


def number(ids):
    return np.array([int(name.partition(":")[2]) for name in ids])


def by_vectors(users, user_vectors, items, item_vectors, fitted, k):
    """The best items by inner product, without those that were fitted."""
    rows = (pd.Index(users).get_indexer(fitted.user), pd.Index(items).get_indexer(fitted["item"]))
    had = sp.csr_array((np.ones(len(fitted), bool), rows), (len(users), len(items)))
    best = []
    for start in range(0, len(users), 512):
        scores = user_vectors[start : start + 512] @ item_vectors.T
        scores[had[start : start + 512].nonzero()] = -np.inf
        some = scores.argpartition(-k)[:, -k:]
        best.append(np.take_along_axis(some, (-np.take_along_axis(scores, some, 1)).argsort(1), 1))
    return pd.DataFrame({"user": users.repeat(k), "item": items[np.vstack(best).ravel()]})


def baselines(fitted, k):
    (rows, users), (columns, items) = (pd.factorize(fitted[end]) for end in ("user", "item"))
    matrix = sp.csr_array((np.ones(len(rows), np.float32), (rows, columns)))
    left, values, right = randomized_svd(matrix, 32, random_state=0)
    sides = [(np.ones((len(users), 1)), matrix.sum(0)[:, None]), (left * values, right.T)]
    return [by_vectors(users.to_numpy(), u, items.to_numpy(), i, fitted, k) for u, i in sides]


def recommend(options):
    header("Data", "Score", "Popularity", "SVD, rank 32", "dgi", "Its vectors alone", "Fit (s)")
    for name in options.graphs or RECOMMENDING:
        k, measure = RECOMMENDING[name]
        fitted, seen, wanted = split(name, options.validation)
        spare = k if len(seen) == len(fitted) else 3 * k
        runs = []
        for seed in range(options.seeds):
            start = perf_counter()
            model = dgi.LinkPredictor(seed=seed).fit(graph_of(name, fitted))
            seconds = perf_counter() - start
            top = model.top(spare)
            users, items = model.vectors()
            tops = [
                pd.DataFrame({"user": number(top.source), "item": number(top.target)}),
                by_vectors(
                    number(users), users.vectors, number(items), items.vectors, fitted, spare
                ),
            ]
            runs.append([judge(own, seen, wanted, k)[measure] for own in tops])
        others = [f"{judge(top, seen, wanted, k)[measure]:.1f}" for top in baselines(fitted, spare)]
        title = f"{('Recall', 'NDCG')[measure]}@{k}"
        row(name, title, *others, *map(mean_and_spread, zip(*runs, strict=True)), f"{seconds:.0f}")


def auc(options):
    header("Graph", "Degrees alone", "dgi", "Recall@20", "Of which its vectors keep")
    for name in options.graphs or ["cora", "citeseer", "pubmed", "blogcatalog", "wn18rr"]:
        graph = (
            dgi.datasets.load(name).graph
            if name in dgi.datasets.DATASETS
            else edge_tasks.read(name)
        )
        runs = []
        for seed in range(options.seeds):
            holdout = hold_out(graph, 0.15, seed + edge_tasks.VALIDATION_SEEDS * options.validation)
            model = dgi.LinkPredictor(seed=seed).fit(holdout.graph)
            truth = np.arange(holdout.pairs.shape[1]) < holdout.pairs.shape[1] // 2
            sources, targets = (torch.from_numpy(side.vectors) for side in model.vectors())
            links = Links.of(holdout.graph)
            scorers = (model.scorer(), lambda a, b, s=sources, t=targets: s[a] @ t[b].T)
            whole, kept = (
                recommendation_scores(links, own, holdout.removed, 20)[0].mean for own in scorers
            )
            score = 100 * roc_auc_score(truth, model.score_rows(holdout.pairs))
            runs.append([holdout.degree_product()[0].mean, score, whole, 100 * kept / whole])
        row(name, *map(mean_and_spread, zip(*runs, strict=True)))


def speed(_):
    """Gowalla, and a tenth of it, from its file to the top 20 of all users, as a new process."""
    print(machine())
    header("Users", "Edges", "Seconds", "Peak resident GB", "One user's top 10 (ms)")
    fitted = split("gowalla", validation=False)[0]
    for table in (fitted[fitted.user % 10 == 0], fitted):
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(Path(folder, "e.csv"), index=False)
            command = ["links", "e.csv", "-k", "20", "-o", "top.parquet", "--save", "model"]
            seconds, peak, _ = watched([sys.executable, "-m", "dgi", *command], folder, quiet=True)
            model = dgi.load(Path(folder, "model"))
        times = []
        for user in table.user.unique()[:21]:
            start = perf_counter()
            model.top(10, [f"user:{user}"])
            times.append(1000 * (perf_counter() - start))
        row(
            f"{table.user.nunique():,}",
            f"{len(table):,}",
            f"{seconds:.0f}",
            f"{peak:.2f}",
            f"{median(times):.1f}",
        )


def als(_):
    """implicit's ALS on Gowalla, and our fit for ever more epochs: seconds and Recall@20."""
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    fitted, seen, wanted = split("gowalla", validation=False)
    matrix = sp.csr_matrix((np.ones(len(fitted), np.float32), (fitted.user, fitted["item"])))
    print(machine())
    header("Model", "Fit (s)", "Recall@20")
    for iterations in (3, 6, 10, 15):
        with threadpool_limits(1, "blas"):
            peer = AlternatingLeastSquares(128, 10, 20, iterations=iterations, random_state=0)
            start = perf_counter()
            peer.fit(matrix, show_progress=False)
        seconds = perf_counter() - start
        users, items = map(np.arange, matrix.shape)
        top = by_vectors(users, peer.user_factors, items, peer.item_factors, fitted, 20)
        row(
            f"ALS, {iterations} iterations",
            f"{seconds:.1f}",
            f"{judge(top, seen, wanted, 20)[0]:.1f}",
        )
    for settings in ({"steps": 10, "dim": 64}, {"steps": 30, "dim": 64}, {}):
        start = perf_counter()
        model = dgi.LinkPredictor(**settings).fit(graph_of("gowalla", fitted))
        seconds = perf_counter() - start
        top = model.top(20)
        top = pd.DataFrame({"user": number(top.source), "item": number(top.target)})
        row(model, f"{seconds:.1f}", f"{judge(top, seen, wanted, 20)[0]:.1f}")


def main():
    tables = {table.__name__: table for table in (recommend, auc, speed, als)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("graphs", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validation", action="store_true", help="spare the test edges")
    options = parser.parse_args()
    logging.disable()
    warnings.simplefilter("ignore")
    tables[options.table](options)


if __name__ == "__main__":
    main()
