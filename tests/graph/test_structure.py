import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dgi
from dgi.graph.structure import Structure


def features(graph):
    return Structure.of_format_1(graph, beside=False).apply(graph).features.toarray()


def test_roles_and_format_1s_sketch_against_a_loop():
    source = nx.karate_club_graph()
    source.add_node("alone")
    table = features(dgi.as_graph(source))
    assert not table[-1].any()
    for node in range(34):
        shares = np.array([edge["weight"] for edge in source[node].values()], float)
        shares /= shares.sum()
        degrees = np.array([source.degree(other) for other in source[node]])
        logs, own = np.log1p(degrees), len(degrees)
        spread = np.sqrt(shares @ (logs - shares @ logs) ** 2)
        rank = np.log1p(own * shares @ (1 / degrees))
        expected = [np.log1p(own), shares @ logs, spread, logs.min(), logs.max(), rank]
        assert_allclose(table[node, :6], expected, atol=1e-4)
        position = table[node, 6:]
        assert_allclose(np.sort(position[position != 0] ** 2), np.sort(shares), atol=1e-6)


def test_the_hash_that_saved_models_depend_on():
    table = features(dgi.as_graph(nx.Graph([("a", "é")])))[:, 6:]
    assert [(row.nonzero()[0].item(), row.sum()) for row in table] == [(1531, 1), (1719, 1)]


def test_a_directed_graphs_sources_differ_by_their_targets():
    graph = dgi.as_graph(nx.DiGraph(["ax", "by", "cy"]), directed=True)
    a, b, c = features(graph)[graph.rows([*"abc"])]
    assert b.tolist() == c.tolist() != a.tolist()


@pytest.mark.parametrize(
    ("folder", "edges", "least"), [("email", "*core.txt", 68), ("airports", "*.edgelist", 60)]
)
def test_communities_and_roles_are_both_found(folder, edges, least, real_data):
    files = (next((real_data / "tables" / folder).glob(name)) for name in (edges, "*labels*"))
    graph, labels = dgi.io.read_labelled(*files, label_column=1)
    splits = dgi.evaluate.random_splits(graph.num_nodes, (0.6, 0.2, 0.2), 2)
    vectors = dgi.DGI(dim=128).fit_transform(graph)
    assert dgi.evaluate.class_scores(vectors, labels.values, splits)[0].mean > least
