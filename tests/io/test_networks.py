import gzip

import networkx as nx
import pytest

from dgi import DGIError, read_graph, read_labels
from dgi.io import read_labelled

GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'
MATRIX = "%%MatrixMarket matrix coordinate real general\n{}"


@pytest.mark.parametrize("kind", ["graphml", "gexf", "gml"])
@pytest.mark.parametrize("zipped", [False, True])
def test_what_networkx_wrote(kind, zipped, tmp_path, write):
    graph = nx.Graph([("007", "Zoë", {"weight": 2.5}), ("Zoë", "c", {})])
    graph.add_node("alone")
    for place, node in enumerate(graph):
        graph.nodes[node].update(size=place * 1.5, team="ab"[place % 2])
    getattr(nx, f"write_{kind}")(graph, path := tmp_path / f"g.{kind}")
    path = write(f"g.{kind}.gz", gzip.compress(path.read_bytes())) if zipped else path
    read, labels = read_labelled(path, label_column="team", directed=True)
    assert read.ids == labels.ids == ["007", "Zoë", "c", "alone"]
    assert read.features.tolist() == [[0], [1.5], [3], [4.5]]
    assert read.adjacency.data.tolist() == [2.5, 2.5, 1, 1]
    assert labels.values.tolist() == read_labels(path, "team").values.tolist() == [0, 1, 0, 1]


def test_matrix_market(write):
    graph = read_graph(write("g.mtx", MATRIX.format("3 3 1\n1 2 4.5\n")), directed=True)
    assert (graph.ids, graph.adjacency[0, 1], graph.num_edges) == (["1", "2", "3"], 4.5, 1)
    wide = read_graph(write("g.mtx", MATRIX.format("1 2 1\n1 2 1\n")), bipartite=True)
    assert (wide.ids, wide.adjacency[0, 2]) == (["source:1", "target:1", "target:2"], 1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.graphml", '<!DOCTYPE a [<!ENTITY b "c">]>' + GRAPHML, "line 1: XML entities"),
        ("g.gexf", "<a>" * 101, "nested over the limit of 100"),
        ("g.gml", "graph [ " + "a [ " * 5000, "nested too deeply"),
        ("g.graphml", GRAPHML.format("<graph/><graph/>"), "one graph"),
        ("g.graphml", GRAPHML[:-4], "cannot be read as graphml"),
        ("g.mtx", MATRIX.format("2 3 1\n1 2 1\n"), "--bipartite"),
        ("g.mtx", MATRIX.format("2 2 1\n1 2 -1\n"), r"entry \(1, 2\): -1.0 .* negative"),
        ("g.mtx", MATRIX.format(f"{10**12} {10**12} 1\n1 2 1\n"), "GB of memory"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named(name, content, message, write):
    with pytest.raises(DGIError, match=f"{name}.*{message}"):
        read_graph(write(name, content))


@pytest.mark.parametrize(
    ("names", "label", "sizes"),
    [
        (["formats/LesMiserables.gexf"], None, (77, 254, 1)),
        (["formats/lesmiserables.gml"], None, (77, 254, 0)),
        (["formats/polblogs.gml"], "value", (1490, 16_715, 7)),
        (["formats/political-books-network.graphml"], None, (105, 441, 0)),
        (["formats/karate.mtx"], None, (34, 78, 0)),
        (["formats/dolphins.mtx"], None, (62, 159, 0)),
        (["formats/ca-AstroPh.txt.gz"], None, (18_772, 198_050, 0)),
        (["*/cora/cora.cites", "*/cora/*.gz"], -1, (2708, 5278, 1433)),
        (["*/email/*core.txt", "*/email/*labels.txt"], 1, (1005, 16_064, 0)),
        (["*/airports/*.edgelist", "*/airports/*.txt"], "label", (1190, 13_599, 0)),
        (["*/facebook/*edges.csv", "*/facebook/*.json"], None, (22_470, 170_823, 4714)),
    ],
)
def test_published_files(names, label, sizes, real_data):
    edges, *nodes = (next(real_data.glob(name)) for name in names)
    graph = read_graph(edges, nodes, label_column=label)
    assert (graph.num_nodes, graph.num_edges, graph.features.shape[1]) == sizes
