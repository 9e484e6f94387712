"""Columns that are junk, extreme or out of date must not wreck the vectors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import normalize

import dgi
from dgi import DGI, read_graph
from dgi.evaluate import class_scores, hold_out, random_splits
from dgi.graph.scaling import Scaling
from tests.groups import group_edges

COUNT = 1000
EDGES, GROUPS = group_edges(COUNT, inside=0.6)
RANDOM_EDGES = group_edges(COUNT, inside=0)[0]
NORMAL = np.random.default_rng(0).normal(size=(4, COUNT))
QUARTILES = pd.qcut(NORMAL[0], 4, labels=False)


def words(count, vocabulary):
    numbers = np.random.default_rng(count).integers(vocabulary, size=(COUNT, count))
    return [" ".join(f"w{count}x{number}" for number in row) for row in numbers]


def graph_of(edges, **columns):
    return read_graph(edges, pd.DataFrame({"id": GROUPS.index, **columns}))


def accuracy(vectors, labels):
    return class_scores(vectors, np.asarray(labels), random_splits(COUNT, (0.6, 0.2, 0.2), 2))[
        0
    ].mean


def fitted_accuracy(edges, labels, **columns):
    return accuracy(DGI(dim=128).fit_transform(graph_of(edges, **columns)), labels)


@pytest.mark.parametrize(
    "column",
    [[5] + [None] * (COUNT - 1), np.where(NORMAL[0] > 0, "yes", "no"), words(2, 400)],
    ids=["one cell", "yes or no", "names"],
)
def test_a_useless_column_costs_a_bare_graph_little(column):
    assert fitted_accuracy(EDGES, GROUPS, junk=column) > fitted_accuracy(EDGES, GROUPS) - 3


@pytest.mark.parametrize("name", ["Label", "labels", "class"])
def test_a_column_named_as_a_label_is_a_feature_only_if_asked_for(name):
    table = pd.DataFrame({"Id": GROUPS.index, name: words(2, 400)})
    model = DGI(dim=32, steps=2)
    assert_array_equal(
        model.fit_transform(read_graph(EDGES, table)), model.fit_transform(graph_of(EDGES))
    )
    assert read_graph(EDGES, table, types={name: "text"}).features.shape[1] > 100


def test_names_and_addresses_do_not_drown_a_good_column():
    clean = fitted_accuracy(RANDOM_EDGES, QUARTILES, good=NORMAL[0])
    junk = {"name": words(2, 400), "address": words(4, 700)}
    assert fitted_accuracy(RANDOM_EDGES, QUARTILES, good=NORMAL[0], **junk) > clean - 2


@pytest.mark.parametrize(
    ("column", "least"),
    [
        (np.r_[99999, NORMAL[0, 1:]], 93),
        (np.exp(3 * NORMAL[0]), 93),
        (-np.exp(3 * NORMAL[0]), 93),
        (NORMAL[0] ** 5, 90),
    ],
    ids=["an outlier", "amounts", "debts", "two tails and a spike between them"],
)
def test_an_extreme_column_still_shows_its_quartile(column, least):
    assert fitted_accuracy(RANDOM_EDGES, QUARTILES, good=column) > least


def test_heavy_tails_pass_through_asinh_and_outliers_are_cut_off():
    amounts = np.exp(3 * NORMAL[0])
    nodes = graph_of(EDGES, amounts=amounts, age=np.r_[99999, NORMAL[1, 1:]]).nodes
    scaling = Scaling.fit(nodes, "columns")
    low, high = np.sort(NORMAL[1, 1:])[[10, -10]]
    centre = np.sort(amounts)[10]
    scale = (np.sort(amounts)[COUNT // 4] - centre) / 2
    expected = np.c_[np.arcsinh((amounts - centre) / scale), np.r_[2 * high - low, NORMAL[1, 1:]]]
    expected = (expected - expected.mean(0)) / expected.std(0) / np.sqrt(2)
    assert_allclose(scaling.apply(nodes), expected, atol=1e-3)


SEEN = pd.Series(pd.to_datetime(1.7e9 + 1e5 * NORMAL[1], unit="s"))
THEN = {"good": NORMAL[0], "last_seen": SEEN, "size": 50 + NORMAL[2]}


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("last_seen", SEEN + pd.Timedelta(weeks=4)),
        ("size", 1000 * THEN["size"]),
        ("size", THEN["size"] / 1000),
        ("size", [None] * COUNT),
    ],
    ids=["later", "a smaller unit", "a larger unit", "blank"],
)
def test_a_column_that_left_its_range_is_named_and_the_others_still_count(name, column, caplog):
    model = DGI(dim=64).fit(graph_of(RANDOM_EDGES, **THEN))
    model.transform(graph_of(RANDOM_EDGES, **THEN))
    assert "left out" not in caplog.text

    vectors = model.transform(graph_of(RANDOM_EDGES, **THEN | {name: column}))
    assert f"left out: {name!r}\n" in caplog.text
    assert np.square(normalize(vectors).mean(0)).sum() < 0.3
    assert accuracy(vectors, QUARTILES) > 90


def test_tables_for_users_and_items_do_not_push_them_apart():
    random = np.random.default_rng(0)
    users = random.integers(300, size=3000)
    edges = {"user": users, "item": random.integers(20, size=3000) * 10 + users % 10}
    tables = [
        {"user": range(300), "age": random.uniform(18, 80, 300)},
        {"item": range(200), "price": random.uniform(1, 9, 200), "kind": [*"ab"] * 100},
    ]
    scores = []
    for nodes in (None, tables):
        holdout = hold_out(read_graph(edges, nodes, bipartite=True), 0.15)
        scores.append(holdout.scores(DGI(dim=128).fit_transform(holdout.graph))[0].mean)
    assert scores[1] > scores[0] - 1.5 > 90


def test_cora_with_half_of_its_features_swapped(real_data):
    data = dgi.datasets.load("cora")
    order = np.arange(data.graph.num_nodes)
    half = np.random.default_rng(0).permutation(order)[: len(order) // 2]
    order[half] = np.roll(half, 1)
    vectors = DGI().fit_transform(dgi.Graph(data.graph.adjacency, data.graph.features[order]))
    assert dgi.evaluate.logistic_probe(vectors, data.labels, data.split()).validation > 65
