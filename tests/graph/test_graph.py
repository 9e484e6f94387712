import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data

import dgi
from dgi import DGIError, Graph, as_graph
from dgi.graph import edge_matrix
from dgi.matrices import as_array

PATH = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
X = np.arange(6.0).reshape(3, 2)


def edges(pairs, weights=None, **options):
    weights = None if weights is None else np.array(weights)
    return Graph(edge_matrix(np.array(pairs).T, weights, 3), **options).adjacency.toarray().tolist()


@pytest.mark.parametrize(
    "pairs",
    [
        [(0, 1), (1, 2)],
        [(0, 1), (1, 0), (1, 2), (2, 1)],
        [(0, 1)] * 256 + [(2, 1)],
        [(0, 0), (0, 1), (1, 2), (2, 2)],
    ],
    ids=["once", "both ways", "repeated", "self-loops"],
)
def test_one_graph_however_it_is_listed(pairs):
    assert edges(pairs) == PATH


def test_weights_add_up_in_one_direction_and_the_larger_direction_wins():
    listed = [(0, 1), (1, 0), (1, 2), (1, 2)], [2, 5, 1, 3]
    assert edges(*listed) == [[0, 5, 0], [5, 0, 4], [0, 4, 0]]
    assert edges(*listed, directed=True) == [[0, 2, 0], [5, 0, 4], [0, 0, 0]]


def test_every_source_gives_the_same_graph():
    network = nx.MultiGraph([("a", "b"), ("b", "c"), ("a", "b")])
    nx.set_node_attributes(network, dict(zip("abc", X, strict=True)), "x")
    edge_index = torch.tensor([[0, 1], [1, 2]])
    graphs = [
        as_graph(network),
        as_graph(network, directed=True),
        as_graph(Data(torch.tensor(X), edge_index)),
        as_graph(Data(torch.tensor(X).to_sparse(), edge_index)),
        Graph(torch.tensor(PATH).to_sparse(), X),
        as_graph(sp.csr_matrix(PATH), sp.coo_matrix(X)),
    ]
    for graph in graphs:
        assert graph.adjacency.toarray().tolist() == PATH
        assert as_array(graph.features).tolist() == X.tolist()
    assert (graphs[0].ids, graphs[-1].ids) == (["a", "b", "c"], ["0", "1", "2"])


def test_weights_are_converted():
    network = nx.Graph([(0, 1, {"weight": 2.5}), (1, 2)])
    data = Data(torch.tensor(X), torch.tensor([[0, 1], [1, 2]]), edge_weight=torch.tensor([2.5, 1]))
    for source in (network, data):
        assert as_graph(source).adjacency.toarray()[1].tolist() == [2.5, 0, 1]


def test_inputs_are_left_alone():
    adjacency, features = sp.csr_array(np.ones((3, 3))), sp.csr_array(X + 1)
    features.data[0] = 0
    Graph(adjacency, features)
    assert (adjacency.nnz, features.nnz) == (9, 6)


@pytest.mark.parametrize("container", [np.asarray, torch.tensor, sp.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_feature_is_named(container, value):
    with pytest.raises(DGIError, match=f"row 2, column 1 is {value}"):
        Graph(PATH, container(np.where(X == 5, value, X)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Graph(np.ones((2, 3))), "square"),
        (lambda: Graph([[0, -1], [0, 0]]), "row 0 to row 1 weighs -1"),
        (lambda: Graph(PATH, X[:2]), "2 feature rows do not match 3"),
        (lambda: Graph(PATH, [["a"]] * 3), "numbers"),
        (lambda: Graph(PATH, X, ids=[1, "1", 2]), "'1' occurs more than once"),
        (lambda: Graph(PATH).rows(["9"]), "no node '9'"),
        (lambda: as_graph(Data(torch.ones(2, 1), torch.tensor([[0], [2]]))), "2 nodes"),
        (lambda: as_graph(Batch.from_data_list([Data(torch.ones(2, 1))])), "graph 0 of the list"),
        (lambda: as_graph("edges.csv"), "read_graph"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(DGIError, match=message):
        build()


def test_weights_survive_pygs_conversion_from_networkx():
    from torch_geometric.utils import from_networkx

    graph = nx.Graph([(0, 1, {"weight": 5.0}), (1, 2, {"weight": 0.5})])
    assert as_graph(from_networkx(graph)).adjacency[[0, 1], [1, 2]].tolist() == [5, 0.5]


def test_all_of_networkxs_attributes_are_features_unless_x_is_a_vector():
    source = nx.path_graph(3)
    for node, record in source.nodes.data():
        record.update(x=node / 2, y=np.float32(-node), age=30 + node)
    assert as_graph(source).feature_names == ["x", "y", "age"]
    assert as_graph(source).features.tolist() == [[0, 0, 30], [0.5, -1, 31], [1, -2, 32]]

    fitted_to_x = dgi.DGI(dim=4, steps=0).fit(as_graph(source, [[0], [0.5], [1]]))
    assert fitted_to_x.transform(source).shape == (3, 4)
    nx.set_node_attributes(source, {node: [node, 1] for node in source}, "x")
    assert as_graph(source).features.tolist() == [[0, 1], [1, 1], [2, 1]]


def test_pygs_other_forms_of_edges_weights_and_features():
    ends = torch.tensor([[0, 1], [1, 2]])
    weights = torch.tensor([2.0, 3.0])
    x = torch.tensor([4.0, 5, 6])
    for data in (
        Data(x, EdgeIndex(ends), edge_weight=weights[:, None]),
        Data(x, adj_t=torch.tensor([[0, 0, 0], [2, 0, 0], [0, 3.0, 0]]).to_sparse()),
    ):
        graph = as_graph(data, directed=True)
        assert graph.adjacency.toarray().tolist() == [[0, 2, 0], [0, 0, 3], [0, 0, 0]]
        assert graph.features.tolist() == [[4], [5], [6]]
