import gzip

import pytest

from dgi import DGIError, read_graph

EDGES = "source,target\na,b\nb,c\n"
NODES = "id,x,y\na,1,2\nb,3,4\nc,5,6\n"


@pytest.fixture
def read(write):
    def read(edges=EDGES, nodes=NODES, **options):
        return read_graph(write("edges.csv", edges), write("nodes.csv", nodes), **options)

    return read


def contents(graph):
    return (
        graph.ids,
        graph.feature_names,
        graph.features.tolist(),
        graph.adjacency.toarray().tolist(),
    )


CLEAN = (["a", "b", "c"], ["x", "y"], [[1, 2], [3, 4], [5, 6]], [[0, 1, 0], [1, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"edges": "\ufeffSource,Target\r\na,b\r\n\r\nb,c"},
        {"edges": "user, friend\na, b\nb, c\n"},
        {"edges": ",when,target,source\n0,9,b,a\n1,8,c,b\n"},
        {"edges": ",u,v\n0,a,b\n1,b,c\n"},
        {"nodes": '"x","ID","y"\n1,"a",2\n3.0,"b",4e0\n+5,"c",6\n'},
        {"nodes": ",x,y\na,1,2\nb,3,4\nc,5,6\n"},
        {"nodes": ",id,x,y\n0,a,1,2\n1,b,3,4\n2,c,5,6\n"},
    ],
)
def test_the_same_graph(files, read):
    assert contents(read(**files)) == CLEAN


def test_tabs_and_gzip(write):
    edges = write("edges.tsv", EDGES.replace(",", "\t"))
    assert contents(read_graph(edges, write("n.csv.gz", gzip.compress(NODES.encode())))) == CLEAN


def test_ids_are_text(read):
    graph = read("s,t\n007,7\nNA,null\n1e3,7\n", "id,x\n007,1\n7,2\nNA,3\nnull,4\n1e3,5\n")
    assert graph.ids == ["007", "7", "NA", "null", "1e3"]
    assert graph.num_edges == 3


def test_only_a_column_called_weight_or_named_by_the_user_holds_weights(read, caplog):
    edges = "source,target,{}\na,b,2\nb,c,7\n"
    assert read(edges.format("Weight")).adjacency[1, 2] == 7
    assert read(edges.format("time"), weight_column="time").adjacency[1, 2] == 7
    assert read(edges.format("time")).adjacency[1, 2] == 1
    assert "columns not used: 'time'" in caplog.text


def test_repeats_are_counted(read, caplog):
    assert read("s,t,weight\na,b,2\nb,c,1\na,b,3\n").adjacency[0, 1] == 5
    assert "repeated rows, whose weights add up: 1" in caplog.text


def test_nodes_in_one_file_only_are_kept_and_counted(read, caplog):
    graph = read("s,t\na,b\nb,z\ny,z\n")
    assert graph.ids == ["a", "b", "c", "y", "z"]
    assert graph.featureless.tolist() == [False, False, False, True, True]
    assert "from their neighbours: 2" in caplog.text
    assert "from their features: 1" in caplog.text


def test_labels_and_excluded_columns_are_no_features(read):
    nodes = "id,x,kind,note,y\na,1,0,hi,2\nb,3,1,,4\nc,5,1,,6\n"
    assert contents(read(nodes=nodes, label_column="kind", exclude=["note"])) == CLEAN


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": "s,t,weight\na,b,1\nb,c,-1\n"}, r"edges.csv, line 3: '-1' .* negative"),
        ({"edges": "s,t,weight\na,b,1\n\nb,c,abc\n"}, r"edges.csv, line 4: 'abc' .* not a number"),
        ({"edges": "s,t\na,b\nb\n"}, "line 3: 1 cells, where the header has 2"),
        ({"edges": "s,t\na,b\nb,\n"}, "line 3: '' in column 't' is blank"),
        ({"edges": "a,b\nb,c\n"}, "edges.csv seems to have no header"),
        ({"edges": "s;t\na;b\n"}, "separated by commas"),
        ({"edges": "s,t\n1,2\n"}, "no id is in both files: .* '1', '2', .* 'a', 'b', 'c'"),
        ({"edges": ""}, "is empty"),
        ({"edges": EDGES.encode("utf-16")}, "not UTF-8"),
        ({"edges": 's,t\na,b\nb,"c\na,c\n'}, "line 3: check the quotes"),
        ({"nodes": NODES + "b,0,0\n"}, "line 5: 'b' .* already the id on line 3"),
        ({"nodes": NODES + "d,,0\n"}, "line 5: '' in column 'x' is not a number"),
        ({"nodes": NODES + "d,0,inf\n"}, "line 5: 'inf' in column 'y' is not a finite"),
        ({"nodes": "a,1,2\nb,3,4\nc,5,6\n"}, "nodes.csv seems to have no header"),
        ({"nodes": "id,x,x\na,1,2\n"}, "repeats the column name 'x'"),
        ({"nodes": "id,x,,\na,1,,\n"}, "columns with no name"),
        ({"edges": 's,t\n"a", "b"\n'}, "line 2: .* space before its quote"),
        ({"edges": "s,t\n1,2\n", "nodes": ",user,x\n0,2,5\n1,1,6\n"}, "or --id-column 'user'"),
        ({"nodes": "id,x\n"}, "no nodes"),
        ({"source_column": "sorce"}, "did you mean 'source'"),
        ({"label_column": "kind"}, "unknown column .*'kind'"),
        ({"feature_columns": ["x", "z"]}, "lacks the feature columns 'z'"),
    ],
)
def test_bad_input_is_named(arguments, message, read):
    with pytest.raises(DGIError, match=message):
        read(**arguments)
