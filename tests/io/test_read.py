"""What ids and edges mean, and how node files join."""

import random
import tempfile
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dgi import DGI, DGIError, Embeddings, read_graph
from dgi.io import read_labelled
from dgi.matrices import as_array

EDGES = "source,target\na,b\nb,c\n"
NODES = "id,x,y\na,1,2\nb,3,4\nc,5,6\n"


@pytest.fixture
def read(write):
    def read(edges=EDGES, nodes=NODES, **options):
        tables = [nodes] if isinstance(nodes, str) else nodes or []
        files = [write(f"nodes{at or ''}.csv", text) for at, text in enumerate(tables)]
        return read_graph(write("edges.csv", edges), files, **options)

    return read


def by_id(graph):
    return dict(zip(graph.ids, as_array(graph.features).tolist(), strict=True))


def test_ids_are_text(read):
    edges = "s,t\n007,7\nNA,null\n1e3,7\n"
    assert read(edges, "id,x\n007,1\n7,2\nNA,3\nnull,4\n1e3,5\n").ids == [
        "007",
        "7",
        "NA",
        "null",
        "1e3",
    ]
    assert sorted(read(edges, None).ids) == ["007", "1e3", "7", "NA", "null"]


def test_accents_and_spaces_are_compared_as_they_look(read):
    graph = read("source,target\nZoe\u0308,A\u00a0B\n", "id,x\nZoë,1\nA B,2\n")
    assert (graph.ids, graph.num_edges) == (["Zoë", "A B"], 1)


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        ("s,t\n1,2.0\n2,3.0\n", None, "'2.0' and '2' seem to be one node"),
        ("s,t\n7,8\n", "id,x\n007,1\n8,2\n", "'007' and '7' seem to be one node"),
        ("s,t\nAnn,b\n", "id,x\nann,1\nb,2\n", "'ann' and 'Ann' seem to be one node"),
        ("s,t\na,\\N\n", None, "a missing value"),
        ("s,t\n1,1.23457E+11\n", None, "may be rounded"),
        (
            "s,t\n" + "".join(f"{n},{n + 1}\n" for n in range(30)) + "4,NA\n",
            None,
            "'NA' .* missing",
        ),
    ],
)
def test_ids_that_a_program_spoiled_need_a_flag(edges, nodes, message, read):
    with pytest.raises(DGIError, match=f"{message}.*--exact-ids"):
        read(edges, nodes)
    assert read(edges, nodes, exact_ids=True).num_edges == edges.count("\n") - 1


def test_two_sides_that_both_count_from_one(read):
    edges = "user,item\n1,1\n1,2\n2,2\n3,1\n"
    assert read(edges, None).ids == read(edges, None, bipartite=True).ids
    assert read(edges, None, bipartite=False).num_nodes == 3
    graph = read(
        edges, ["user_id,age\n1,30\n2,40\n3,50\n", "Item,price\n2,7\n1,9\n"], bipartite=True
    )
    assert graph.ids == ["user:1", "user:2", "user:3", "item:2", "item:1"]
    assert graph.num_edges == 4
    assert graph.feature_names == ["user.age", "item.price"]
    assert by_id(graph)["item:1"] == [0, 9]
    with pytest.raises(DGIError, match="could be those of 'user' or of 'item'"):
        read(edges, "id,x\n1,5\n2,6\n", bipartite=True)
    assert by_id(read(edges, "id,x\nitem:1,5\n", bipartite=True))["item:1"] == [5]


def test_a_bipartite_model_keeps_its_sides(read):
    model = DGI(dim=4, steps=0).fit(read("user,item\n1,1\n1,2\n", None, bipartite=True))
    assert read("ITEM,USER\n5,1\n", None, like=model).ids == ["user:1", "item:5"]
    with pytest.raises(DGIError, match="bipartite=True"):
        model.transform(read("user,item\n1,2\n", None))


def test_only_a_column_called_weight_or_named_by_the_user_holds_weights(read):
    edges = "source,target,{}\na,b,2\nb,c,7\n"
    assert read(edges.format("Weight")).adjacency[1, 2] == 7
    assert read(edges.format("time"), weight_column="time").adjacency[1, 2] == 7
    assert read(edges.format("time")).adjacency[1, 2] == 1
    assert "features of the edges' ends from 'time'" in read(edges.format("time")).notes[1]
    assert read("a b 2\nb c 7\n").adjacency[1, 2] == 1
    assert read("a b 2\nb c 7\n", weight_column=2).adjacency[1, 2] == 7


def test_repeats_are_counted_and_both_ways_are_one_edge(read, caplog):
    graph = read("s,t,weight\na,b,2\nb,c,2\na,b,3\nc,b,5\nc,c,9\n")
    assert graph.adjacency.toarray().tolist() == [[0, 5, 0], [5, 0, 5], [0, 5, 0]]
    assert "repeated rows, whose weights add up: 1" in caplog.text
    assert read("s,t\na,b\na,b\nb,a\n").adjacency.data.tolist() == [1, 1]
    assert "repeated rows, counted once: 1" in caplog.text


def test_nodes_in_one_file_only_are_kept_and_counted(read, caplog):
    graph = read("s,t\na,b\nb,z\ny,z\n")
    assert graph.ids == ["a", "b", "c", "y", "z"]
    assert graph.nodes.featureless.tolist() == [False, False, False, True, True]
    assert "from their neighbours: 2" in caplog.text
    assert "from their features: 1" in caplog.text
    assert np.isfinite(DGI(dim=8, steps=2).fit_transform(graph)).all()


def test_labels_and_excluded_columns_are_no_features(write):
    nodes = write("n.csv", "id,x,Kind,note,y\na,1,p,hi,2\nb,3,,,4\nc,5,q,,6\n")
    graph, labels = read_labelled(
        write("e.csv", EDGES), nodes, label_column="kind", exclude=["note"]
    )
    assert by_id(graph) == {"a": [1, 2], "b": [3, 4], "c": [5, 6]}
    assert [*graph.nodes.attributes.columns] == ["x", "y"]
    assert (labels.ids, labels.values.tolist(), labels.names) == (["a", "c"], [0, 1], ["p", "q"])


def test_node_files_join_by_id(read):
    graph = read(nodes=["id,x\nb,3\na,1\n", "node,y,x\nc,6,5\nb,4,3\na,2,\n"])
    assert by_id(graph) == {"a": [1, 2], "b": [3, 4], "c": [5, 6]}
    assert by_id(read(nodes=["a,1\nb,3\nc,5\n", "c,6\nb,4\na,2\n"])) == by_id(graph)


def test_a_label_among_several_files(read):
    nameless = ["a,1,2\nb,3,4\nc,5,6\n", "a,0\nb,1\nc,1\n"]
    with pytest.raises(DGIError, match=r"as in nodes1\.csv=-1"):
        read(nodes=nameless, label_column=-1)
    assert by_id(read(nodes=nameless, label_column="nodes1.csv=-1"))["a"] == [1, 2]
    assert by_id(read(nodes=[NODES, nameless[1]], label_column=-1))["a"] == [1, 2]
    assert by_id(read(nodes=[NODES, "id,Y\na,7\nb,8\n"], label_column="y"))["a"] == [1]


def test_a_json_map_lists_tags(write):
    tags = write("tags.json", '{"c": [7, 12], "a": ["7"], "b": []}')
    graph = read_graph(write("e.csv", EDGES), [write("n.csv", NODES), tags])
    assert graph.feature_names == ["x", "y", "tags=7", "tags=12"]
    assert by_id(graph) == {"a": [1, 2, 1, 0], "b": [3, 4, 0, 0], "c": [5, 6, 1, 1]}
    with pytest.raises(DGIError, match=r"entry 3: 'a' .* already the id on entry 1"):
        read_graph(write("e.csv", EDGES), write("tags.json", '{"a": [1], "b": [], "a": [2]}'))


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "in memory"])
def test_a_matrix_follows_the_table_or_the_numbers(name, write, tmp_path):
    source = matrix = np.array([[0, 1.5], [2, 0], [0, 3]])
    if name == "x.npy":
        np.save(source := tmp_path / name, matrix)
    elif name == "x.npz":
        sp.save_npz(source := tmp_path / name, sp.coo_array(matrix))
    numbered, named = write("numbered.txt", "2 1\n1 0\n"), write("named.csv", EDGES)
    assert by_id(read_graph(numbered, source)) == {"0": [0, 1.5], "1": [2, 0], "2": [0, 3]}
    assert by_id(read_graph(named, [source, write("ids.txt", "c\na\nb\n")]))["a"] == [2, 0]
    for edges, others, message in [
        (write("from-1.txt", "1 2\n2 3\n"), [], "ids 0 to 2, but .* has '3'"),
        (numbered, [write("n.csv", "id,x\n2,1\n0,2\n1,3\n")], "the id i or to row i"),
        (named, [write("two.csv", "id,x\na,1\nb,2\n")], "3 rows, for the 2"),
    ]:
        with pytest.raises(DGIError, match=message):
            read_graph(edges, [*others, source])


@pytest.mark.parametrize("name", ["z.npz", "z.parquet"])
def test_an_export_can_be_the_features(name, write, tmp_path):
    Embeddings(["c", "a", "b"], np.float32([[5, 6], [1, 2], [3, 4]])).save(tmp_path / name)
    graph = read_graph(write("e.csv", EDGES), tmp_path / name)
    assert by_id(graph) == {"a": [1, 2], "b": [3, 4], "c": [5, 6]}


@pytest.mark.parametrize(
    "nodes",
    [
        pd.DataFrame({"id": [12, 10, 11], "x": [3, 1, 2]}),
        pd.DataFrame({"x": [3, 1, 2], "ID": ["12", 10, 11.0]}).assign(ID=["12", 10, 11]),
        pd.DataFrame({"x": [3, 1, 2]}, [12, 10, 11]),
        pd.DataFrame({"x": [3, 1, 2], "user": [12.0, 10, 11]}).set_index("user", drop=False),
        {"id": [12, 10, 11], "x": [3, 1, 2]},
    ],
)
def test_data_frames(nodes):
    edges = pd.DataFrame({"u": [10, 11], "v": pd.Categorical([11.0, 12.0])}, index=[5, 9])
    graph = read_graph(edges, nodes)
    assert (by_id(graph), graph.num_edges) == ({"10": [1], "11": [2], "12": [3]}, 2)


def test_pandas_own_types():
    ids = [uuid.UUID(int=n) for n in range(4)]
    nodes = pd.DataFrame(
        {
            "id": ids,
            "band": pd.cut([1, 2, 8, 9], [0, 5, 10]),
            "size": pd.Categorical([10, 500, 10, 10]),
        }
    )
    graph = read_graph(pd.DataFrame({"source": ids[:3], "target": ids[1:]}), nodes)
    assert graph.ids == [*map(str, ids)]
    assert graph.feature_names == ["band=0 to 5", "band=5 to 10", "size=10", "size=500"]


def test_a_model_with_no_weights_takes_none_later(read):
    model = DGI(dim=4, steps=0).fit(read())
    assert read("source,target,weight\na,b,5\n", like=model).adjacency.max() == 1
    with pytest.raises(DGIError, match="cannot change how a saved model reads"):
        read(like=model, types={"x": "category"})


def test_a_float_that_has_lost_an_ids_digits():
    with pytest.raises(DGIError, match=r"the edge table, iloc 1: .* lost digits"):
        read_graph(pd.DataFrame({"u": [1, 2], "v": [2.0, 2.0**60]}))


@given(st.integers(0, 999), st.booleans())
def test_the_order_of_rows_and_columns_has_no_effect(seed, featured):
    chance = random.Random(seed)
    edges = [f"n{chance.randrange(12)},n{chance.randrange(12)},{n + 1}" for n in range(30)]
    cells = [("", "1.5", "7"), ("x", "y", ""), ("p|q", "q|r", "r"), ("2024-01-05", "2023-07-01")]
    nodes = [[f"n{n}", *map(chance.choice, cells)] for n in range(10)]
    header, order = ["id", "number", "kind", "tags", "day"], [*range(5)]

    def read(folder):
        Path(folder, "e.csv").write_text("\n".join(["source,target,weight", *edges]))
        lines = (",".join(row[at] for at in order) for row in [header, *nodes])
        Path(folder, "n.csv").write_text("\n".join(lines))
        return read_graph(Path(folder, "e.csv"), Path(folder, "n.csv") if featured else None)

    with tempfile.TemporaryDirectory() as folder:
        first = read(folder)
        for rows in (edges, nodes, order):
            chance.shuffle(rows)
        second = read(folder)
    assert sorted(first.feature_names) == sorted(second.feature_names)
    model = DGI(dim=16, steps=0, device="cpu").fit(first)
    assert_allclose(model.embed(second, first.ids).vectors, model.transform(first), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": "s,t,weight\na,b,1\nb,c,-1\n"}, r"edges.csv, line 3: '-1' .* negative"),
        ({"edges": "s,t,weight\na,b,1\n\nb,c,abc\n"}, r"edges.csv, line 4: 'abc' .* not a number"),
        ({"edges": "s,t,weight\na,b,1\nb,c,\n"}, "line 3: '' .* every edge needs a weight"),
        ({"edges": "s,t\na,b\nb,\n"}, "line 3: '' in column 't' is blank"),
        ({"edges": "s,t\n1,2\n"}, "no id is in both files: .* '1', '2', .* 'a', 'b', 'c'"),
        ({"edges": "s,t\n"}, "no edges"),
        ({"edges": "x,r,y\na,likes,b\nb,knows,c\n"}, "or 'x' and 'y'; pass --source-column"),
        ({"edges": EDGES + "Total,2\n"}, "line 4: 'Total' looks like a row of totals"),
        ({"nodes": NODES + "Total,9,12\n"}, "line 5: 'Total' looks like a row of totals"),
        ({"nodes": NODES + "b,0,0\n"}, "line 5: 'b' .* already the id on line 3"),
        ({"nodes": NODES + "d,0,inf\n"}, "line 5: 'inf' in column 'y' is not a finite"),
        ({"nodes": [NODES, "id,z\nq,1\n"]}, "no id is in both .*nodes1.csv has 'q'"),
        (
            {"nodes": ["id,z\nd,1\nc,2\n", NODES + "d,oops,1\n"]},
            "nodes1.csv, line 5: 'oops' .*--type",
        ),
        ({"nodes": [NODES, "id,x\nb,9\n"]}, "give 'b' different values of 'x'"),
        ({"nodes": "id,x,x\na,1,2\n"}, "repeats the column name 'x'"),
        ({"edges": "s,t\n1,2\n", "nodes": ",user,x\n0,2,5\n1,1,6\n"}, "or --id-column 'user'"),
        ({"edges": "s,t\n1,4\n4,7\n", "nodes": "id,user\n1,1\n2,4\n3,7\n"}, "'id' or .* 'user'"),
        ({"nodes": "id,x\n"}, "no nodes"),
        ({"source_column": "sorce"}, "did you mean 'source'"),
        ({"label_column": "kind"}, "unknown column .*'kind'"),
        ({"nodes": "a,1\nb,2\n", "label_column": 2}, "its columns are 0 to 1, not 2"),
        ({"nodes": None, "label_column": "kind"}, "no node table"),
        ({"directd": True}, "did you mean 'directed'"),
    ],
)
def test_bad_input_is_named(arguments, message, read):
    with pytest.raises(DGIError, match=message):
        read(**arguments)


def test_a_named_relation_column_is_no_end(write):
    rows = "".join(
        f"n{i}\t{'likes' if i % 2 else 'knows'}\tn{(7 * i + 1) % 20}\n" for i in range(40)
    )
    graph = read_graph(write("triples.tsv", rows), relation_column=1, header=False)
    assert {*graph.relations} == {"likes", "knows"}
    assert graph.num_nodes == 40
