"""The default model on bare edge lists: scores, new nodes, node tables, time and memory."""

import argparse
import logging
import sys
import tempfile
import warnings
from functools import partial
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd
import scipy.sparse as sp

import dgi
import edge_tasks
from cleora_peer import cleora
from common import header, machine, mean_and_spread, row, watched
from dgi.evaluate import hold_out
from edge_tasks import DATA, TASKS


def cleora_by_row(graph, dim):
    ids, found, _ = cleora(*sp.triu(graph.adjacency).coords, dim)
    vectors = np.zeros((graph.num_nodes, dim), np.float32)
    vectors[np.array(ids, int)] = found
    return vectors


def scores(options):
    header(
        "Graph", *(f"pycleora, {dim}" if options.peer else f"auto, {dim}" for dim in options.dims)
    )
    for name in options.graphs:
        cells = []
        for dim in options.dims:
            runs = []
            for seed in range(options.seeds):
                ours = dgi.DGI(dim=dim, seed=seed).fit_transform
                embed = partial(cleora_by_row, dim=dim) if options.peer else ours
                runs.append(TASKS[name](embed, seed, validation=False))
            cells.append(mean_and_spread(runs))
        row(name, *cells)


def unseen(options):
    """A tenth of the nodes, all from the test part, is left out of the fit and scored alone."""
    header("Graph", "Fitted with them", "Fitted without them")
    for name in ("blogcatalog", "dblp_authors"):
        graph = edge_tasks.read(name)
        labels = edge_tasks.label_matrix(name)
        runs = []
        for seed in range(options.seeds):
            train, validation, test = edge_tasks.labelled_split(labels, seed)
            new = test[: graph.num_nodes // 10]
            rest = graph.subgraph(np.setdiff1d(np.arange(graph.num_nodes), new))
            vectors = [dgi.DGI(seed=seed).fit(seen).transform(graph) for seen in (graph, rest)]
            split = (train, validation, new)
            runs.append([edge_tasks.micro_f1(own, labels, split, False) for own in vectors])
        row(name, *map(mean_and_spread, zip(*runs, strict=True)))


def movielens(options):
    """The cosine's AUC on 15% of the ratings, held out."""
    folder = DATA / "links/movielens"
    ratings = folder / "ratings.csv.gz"
    rated = pd.read_csv(ratings).movieId
    films = pd.read_csv(folder / "movies.csv.gz").set_index("movieId").loc[rated.unique()]
    pairs = {"exclude": ["rating", "timestamp"]}
    graphs = {
        "Who rated what": dgi.read_graph(ratings, **pairs),
        "With the film table": dgi.read_graph(ratings, films.reset_index(), **pairs),
        "With stars and times": dgi.read_graph(ratings),
        "With both": dgi.read_graph(ratings, films.reset_index()),
    }
    header("Input", "Untrained", "auto")
    for name, graph in graphs.items():
        runs = []
        for seed in range(options.seeds):
            holdout = hold_out(graph, 0.15, seed + edge_tasks.VALIDATION_SEEDS * options.validation)
            models = [dgi.DGI(seed=seed, steps=0), dgi.DGI(seed=seed)]
            runs.append([holdout.scores(m.fit_transform(holdout.graph))[0].mean for m in models])
        row(name, *map(mean_and_spread, zip(*runs, strict=True)))


def speed(_):
    """From com-DBLP's edge table to vectors of 128, taking turns. No start-up counts."""
    table = edge_tasks.edge_table("com_dblp")
    times = {"pycleora": [], "dgi": []}
    for edges in (table[:50_000], table, table, table):
        times["pycleora"].append(cleora(edges.source, edges.target, 128)[2])
        start = perf_counter()
        dgi.DGI(dim=128, device="cpu").fit_transform(dgi.read_graph(edges))
        times["dgi"].append(perf_counter() - start)
    peer, ours = (median(runs[1:]) for runs in times.values())
    print(machine())
    header("pycleora (s)", "dgi (s)", "Ratio")
    row(f"{peer:.1f}", f"{ours:.1f}", f"{peer / ours:.1f}")


def scale(_):
    """`dgi embed --dim 128` as a new process, from a Parquet file of planted edges."""
    header("Nodes", "Edges", "Seconds", "Peak resident GB")
    for nodes in (100_000, 300_000, 1_000_000):
        edges, _ = edge_tasks.planted_edges(nodes, degree=20)
        with tempfile.TemporaryDirectory() as folder:
            pd.DataFrame({"source": edges[0], "target": edges[1]}).to_parquet(f"{folder}/e.parquet")
            command = ["embed", "e.parquet", "--dim", "128", "-o", "out.parquet", "--device", "cpu"]
            seconds, peak, _ = watched([sys.executable, "-m", "dgi", *command], folder, quiet=True)
        row(f"{nodes:,}", f"{edges.shape[1]:,}", f"{seconds:.1f}", f"{peak:.2f}")


def main():
    tables = {table.__name__: table for table in (scores, unseen, movielens, speed, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--graphs", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--dims", nargs="+", type=int, default=[512])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validation", action="store_true", help="for movielens: other edges")
    parser.add_argument("--peer", action="store_true", help="score pycleora in our place")
    options = parser.parse_args()
    logging.disable()
    warnings.simplefilter("ignore")  # of labels that no training node has
    for name in options.tables:
        tables[name](options)


if __name__ == "__main__":
    main()
