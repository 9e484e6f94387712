"""Graphs with no features, each with the score that its vectors are judged by."""

import os
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, normalized_mutual_info_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

import dgi
from dgi.evaluate import hold_out, logistic_probe, random_splits
from dgi.graph import edge_matrix

DATA = Path(os.environ["DGI_DATA"])
# A score with no split draws its random choices from other seeds when it serves as validation.
VALIDATION_SEEDS = 100


def edge_table(name):
    """The two end columns, as text."""
    return pd.read_csv(DATA / "edges_only" / name / "edges.csv.gz", dtype=str, usecols=[0, 1])


@cache
def read(name):
    return dgi.read_graph(edge_table(name))


def memberships(graph, ids, groups):
    """A sparse matrix with a row for each node, and a flag for each group that it is in."""
    rows = pd.Index(graph.ids).get_indexer(ids)
    columns = pd.factorize(groups)[0]
    flags = (np.ones((rows >= 0).sum()), (rows[rows >= 0], columns[rows >= 0]))
    return sp.csr_array(flags, (graph.num_nodes, columns.max() + 1))


@cache
def label_matrix(name):
    nodes = pd.read_csv(DATA / "edges_only" / name / "nodes.csv.gz", dtype=str).dropna()
    nodes = nodes.assign(labels=nodes.labels.str.split("|")).explode("labels")
    return memberships(read(name), nodes.id, nodes.labels).toarray() > 0


def labelled_split(labels, seed):
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(labels.any(1)))
    return np.split(rows, [len(rows) // 2, len(rows) * 6 // 10])


def micro_f1(vectors, labels, split, validation):
    """One against the rest, with C chosen on validation and as many labels as a node has."""
    vectors = normalize(vectors)
    train, held_out, test = split

    def score(model, rows):
        ranks = (-model.predict_proba(vectors[rows])).argsort(1).argsort(1)
        predicted = ranks < labels[rows].sum(1, keepdims=True)
        return 100 * f1_score(labels[rows], predicted, average="micro")

    models = [OneVsRestClassifier(LogisticRegression(alpha=1 / c, max_iter=300)) for c in (1, 10)]
    models = [model.fit(vectors[train], labels[train]) for model in models]
    best = max(models, key=partial(score, rows=held_out))
    return score(best, held_out if validation else test)


def ten_nearest(vectors, groups, seed):
    """Of the ten nearest to 1,000 nodes that have a group, the share with one in common."""
    vectors = normalize(vectors)
    queries = np.random.default_rng(seed).choice(np.flatnonzero(groups.sum(1)), 1000, False)
    shares = []
    for some in np.array_split(queries, 10):
        cosines = vectors[some] @ vectors.T
        cosines[np.arange(len(some)), some] = -2
        nearest = cosines.argpartition(-10)[:, -10:]
        common = (groups[some.repeat(10)] * groups[nearest.ravel()]).sum(1)
        shares.append((common > 0).mean())
    return 100 * np.mean(shares)


def planted_edges(nodes, degree=10, seed=0):
    """Edges of which nine in ten stay within one of 20 groups, and each node's group."""
    random = np.random.default_rng(seed)
    sources, strangers = random.integers(nodes, size=(2, nodes * degree // 2))
    mates = random.integers(nodes // 20, size=len(sources)) * 20 + sources % 20
    targets = np.where(random.random(len(sources)) < 0.9, mates, strangers)
    numbers = random.permutation(nodes)  # so that the order of the rows says nothing
    return numbers[np.stack([sources, targets])], numbers.argsort() % 20


def bare(adjacency):
    return dgi.Graph(adjacency, np.empty((adjacency.shape[0], 0)))


# Each task takes a function from a graph to its vectors, a seed, and whether to spare the test set.
def classes(name, embed, seed, validation):
    labels = label_matrix(name)
    return micro_f1(embed(read(name)), labels, labelled_split(labels, seed), validation)


def communities(embed, seed, validation):
    graph = read("com_dblp")
    table = pd.read_csv(DATA / "edges_only/com_dblp/communities.csv.gz", dtype=str)
    groups = memberships(graph, table.id, table.community)
    return ten_nearest(embed(graph), groups, seed + VALIDATION_SEEDS * validation)


def planted(nodes, embed, seed, validation):
    seed += VALIDATION_SEEDS * validation
    edges, groups = planted_edges(nodes, seed=seed)
    graph = bare(edge_matrix(edges, None, nodes))
    linked = sp.csr_array((graph.edges.degree() > 0, (np.arange(nodes), groups)), dtype=float)
    return ten_nearest(embed(graph), linked, seed)


def links(embed, seed, validation):
    holdout = hold_out(read("wn18rr"), 0.15, seed + VALIDATION_SEEDS * validation)
    return holdout.scores(embed(holdout.graph))[0].mean


def clusters(embed, seed, validation):
    data = dgi.datasets.load("cora")
    vectors = normalize(embed(bare(data.graph.adjacency)))
    found = KMeans(7, n_init=10, random_state=seed).fit_predict(vectors)
    rows = data.split().validation if validation else slice(None)
    return 100 * normalized_mutual_info_score(data.labels[rows], found[rows])


def fields(embed, seed, validation):
    """AMiner's papers, authors and references as one untyped graph, with 20 labels a class."""
    folder = DATA / "typed/aminer"
    graph = dgi.read_graph(pd.read_csv(folder / "edges.csv.gz", usecols=["source", "target"]))
    papers = pd.read_csv(folder / "labels.csv.gz")
    parts = (np.flatnonzero(papers.split_20 == part) for part in ("train", "val", "test"))
    vectors = embed(graph)[graph.rows(papers.id)]
    scores = logistic_probe(vectors, papers.label.to_numpy(int), dgi.datasets.Split(*parts))
    return scores.validation if validation else scores.test


def one_class(folder, files, embed, seed, validation):
    paths = (DATA / "tables" / folder / name for name in files)
    graph, labels = dgi.io.read_labelled(*paths, label_column=1)
    vectors = embed(graph)
    splits = random_splits(graph.num_nodes, (0.6, 0.2, 0.2), 10)
    scores = [logistic_probe(vectors, labels.values, split) for split in splits]
    return np.mean([score.validation if validation else score.test for score in scores])


FEATURELESS = {
    "email": ("email-Eu-core.txt", "email-Eu-core-department-labels.txt"),
    "airports": ("usa-airports.edgelist", "labels-usa-airports.txt"),
}
TASKS = {
    "blogcatalog": partial(classes, "blogcatalog"),
    "wikipedia": partial(classes, "wikipedia"),
    "dblp-authors": partial(classes, "dblp_authors"),
    "com-dblp": communities,
    "planted": partial(planted, 200_000),
    "planted-million": partial(planted, 1_000_000),
    "wn18rr": links,
    "cora-edges": clusters,
    "aminer": fields,
    **{name: partial(one_class, name, files) for name, files in FEATURELESS.items()},
}
