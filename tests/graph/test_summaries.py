"""Edge columns as features of the edges' ends, and relations in balance, against plain formulas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dgi import DGI, DGIError, read_graph
from dgi.evaluate import hold_out
from dgi.graph.relations import balanced, by_relation
from dgi.graph.summaries import Summaries
from dgi.matrices import as_array


def events(count=300, seed=0):
    random = np.random.default_rng(seed)
    columns = {
        "source": random.integers(20, size=count).astype(str),
        "target": random.integers(20, size=count).astype(str),
        "type": random.choice(["pays", "lends"], count),
        "amount": random.normal(0, 50, count),
        "channel": random.choice(["card", "cash"], count),
        "time": random.integers(1000, size=count),
    }
    return pd.DataFrame(columns)


def summaries_of(graph, fitted=None):
    nodes = (fitted or Summaries.fit(graph)).apply(graph).nodes
    return pd.DataFrame(as_array(nodes.values), list(graph.ids), nodes.names)


def test_each_statistic_follows_its_formula():
    table = events()
    graph = read_graph(table, directed=True)
    fitted = Summaries.fit(graph)
    size = table.amount.abs().median()
    logs = np.arcsinh(table.amount / size)
    table["z"] = (logs - logs.mean()) / logs.std(ddof=0)
    groups = [table.groupby(["type", end]).time for end in ("source", "target")]
    gaps = pd.concat([(times.max() - times.min()) / (times.size() - 1) for times in groups])
    gap = gaps[gaps > 0].median()

    own = table[(table.type == "pays") & (table.target == "7")]
    age = table.time.max() - own.time
    recent = 2 ** (-age / (4 * gap))
    expected = {
        "count": np.log1p(len(own)),
        "mean amount": own.z.mean(),
        "mean channel=cash": (own.channel == "cash").mean(),
        "spread amount": own.z.std(ddof=0),
        "least amount": own.z.min(),
        "most amount": own.z.max(),
        "total amount": np.arcsinh(own.amount.sum() / size),
        "recent count 1": np.log1p(recent.sum()),
        "recent amount 1": np.average(own.z, weights=recent),
        "recent amount 2": np.average(own.z, weights=recent ** (1 / 6)),
        "last": 1 / (1 + np.log1p(age.min() / gap)),
        "first": 1 / (1 + np.log1p(age.max() / gap)),
        "span": np.log1p(np.ptp(age) / gap),
    }
    found = summaries_of(graph, fitted).loc["7"]
    for name, value in expected.items():
        assert found[f"pays node in: {name}"] == pytest.approx(value, abs=1e-5), name


@given(st.integers(0, 99), st.booleans())
def test_neither_the_rows_order_nor_the_clocks_start_matters(seed, directed):
    table = events(60, seed)
    graph = read_graph(table, directed=directed)
    fitted = Summaries.fit(graph)
    later = table.sample(frac=1, random_state=0).assign(time=table.time + 10**6)
    found = summaries_of(read_graph(later, directed=directed), fitted)
    assert_allclose(found.loc[list(graph.ids)], summaries_of(graph, fitted), atol=1e-4)


def test_a_repeated_row_is_an_event_and_no_second_edge():
    graph = read_graph({"s": [*"aab"], "t": [*"bbc"], "stars": [1, 5, 3]}, directed=True)
    assert graph.adjacency.data.tolist() == [1, 1]
    assert summaries_of(graph)["edge node out: count"].tolist() == pytest.approx(
        np.log1p([2, 1, 0])
    )


def test_blank_values_and_times_give_finite_features():
    table = events().astype({"time": float})
    table.loc[table.source == "3", ["amount", "time"]] = np.nan
    found = summaries_of(read_graph(table, directed=True))
    assert np.isfinite(found).all(axis=None)
    assert found.loc["3", "pays node out: mean amount is blank"] == 1


def test_held_out_edges_take_their_values_with_them():
    table = events()
    holdout = hold_out(read_graph(table), 0.3)
    held = holdout.pairs[:, : holdout.pairs.shape[1] // 2]
    gone = {frozenset(holdout.graph.ids[end] for end in pair) for pair in held.T}
    rest = table[
        [frozenset(pair) not in gone for pair in zip(table.source, table.target, strict=True)]
    ]
    expected = summaries_of(read_graph(rest))
    assert_allclose(
        summaries_of(holdout.graph).loc[expected.index, expected.columns], expected, atol=1e-5
    )


def test_labels_on_edges_are_left_out_and_a_bad_value_names_its_row():
    table = events(2000).assign(label=1.0 * (np.arange(2000) % 2))
    assert DGI(dim=8, steps=0).fit(read_graph(table)).preprocessor_.edge_columns == [
        "amount",
        "channel",
        "time",
    ]
    asked = read_graph(table, types={"label": "number"}, exclude=["amount", "time"])
    assert Summaries.fit(asked).columns == ["channel", "label"]
    table = table.astype({"amount": str})
    table.loc[41, "amount"] = "oops"
    with pytest.raises(DGIError, match="row 42: 'oops' in column 'amount'"):
        DGI(dim=8).fit(read_graph(table))


@pytest.mark.parametrize("directed", [False, True])
def test_a_rare_relation_is_not_drowned(directed):
    table = events(400)[["source", "target", "type"]]
    table["type"] = np.where(np.arange(400) % 10, "common", "rare")
    graph = read_graph(table, directed=directed)
    expected = 0
    for name, edges in by_relation(graph):
        pairs = table[table.type == name]
        matrix = np.zeros((20, 20))
        matrix[graph.rows(pairs.target), graph.rows(pairs.source)] = 1
        matrix = (matrix if directed else np.maximum(matrix, matrix.T)) * (1 - np.eye(20))
        assert_allclose(edges.to_scipy().toarray().T, matrix)
        expected = expected + matrix * matrix.sum(1, keepdims=True).clip(1) ** -0.75
    expected *= ((expected > 0).sum(1) / expected.sum(1))[:, None]
    assert_allclose(balanced(graph, 0.25).edges.rows_as_scipy(slice(0, 20)).toarray(), expected)
