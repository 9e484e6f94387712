"""A plan reads the same graph as the flags that it was made with, and leaves nothing to guess."""

import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dgi
from dgi import DGIError
from dgi.cli import main
from dgi.graph.preprocessor import PreparedGraph, Preprocessor
from dgi.io import read_labelled
from dgi.io.graphs import planning
from dgi.io.tables import header, roles, text
from dgi.matrices import as_array

EDGES = "source,target,weight\na,b,1\nb,c,5\nc,d,2\nd,a,1\n"
NODES = "id,x,zip,kind\na,1,20,p\nb,3,10,p\nc,2,70,q\nd,5,40,q\n"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(graph):
    matrices = [as_array(matrix).tolist() for matrix in (graph.features, graph.adjacency)]
    return list(graph.ids), graph.feature_names, graph.columns, graph.directed, matrices


def call(line):
    return main(shlex.split(line))


@pytest.fixture
def same_by_plan(monkeypatch):
    def same_by_plan(edges, nodes=None, **flags):
        expected = contents(dgi.read_graph(edges, nodes, **flags))
        plan = dgi.inspect(edges, nodes, "graph.toml", **flags)
        assert tomllib.loads(dgi.inspect("graph.toml")) == tomllib.loads(plan)
        guesses = [(header, "_known_header"), (header, "_is_title"), (text.Text, "_sniffed")]
        guesses += [(roles, "_ends"), (roles, "id_column")]
        for owner, name in guesses:
            monkeypatch.setattr(owner, name, lambda *_: pytest.fail("it guessed"))
        assert contents(dgi.read_graph("graph.toml")) == expected
        assert contents(dgi.convert("graph.toml", None, "folder")) == expected

    return same_by_plan


@pytest.mark.parametrize(
    "edges",
    [
        EDGES,
        EDGES.encode("utf-16"),
        "a b\nb c\n",
        "source;target;\na;b;\nb;c;\n;;\n",
        "# weight target source\n1 b a\n2 c b\n",
        "#source,target\na,b\n# a remark\nb,c\n",
        "Calls in May,\n,\na,b\nb,c\n",
        "Exported,today\nBy,me\n\nsource,target\na,b\nb,c\n",
        '"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n',
        "sep=;\nsource;target\na;b\nb;c\n",
        "a b {'weight': 2.5}\nb c {}\n",
        'user\t"the\n""friend"""\na\tb\nb\tc\n',
    ],
)
def test_edges_as_people_save_them(edges, write, same_by_plan):
    same_by_plan(write("edges.txt", edges), write("nodes.csv", NODES))


@pytest.mark.parametrize(
    ("nodes", "flags"),
    [
        (["a;1,5;2\nb;3,0;4 000\nc;5,0;6\n"], {"directed": True}),
        ([",x,y,,\na,1.5,2,,\nb,3,4,,\n"], {}),
        ([NODES], {"label_column": -1, "exclude": "X", "types": {"zip": "category"}}),
        (["a,1\nb,3\nc,5\n", "c,6\nb,4\na,2\n"], {}),
        (["source,age\na,3\nb,4\n", "target,size\nb,1\nc,7\n"], {"bipartite": True}),
        ([NODES.replace("x", "é").encode("cp1252")], {"encoding": "cp1252"}),
        (['id,"a\nformat = 9",b.c\na,1,2\nb,3,\n'], {}),
    ],
)
def test_node_tables_and_flags(nodes, flags, write, same_by_plan):
    files = [write(f"nodes-{place}.csv", content) for place, content in enumerate(nodes)]
    same_by_plan(write("edges.csv", EDGES), files, **flags)


@pytest.mark.parametrize("kind", ["graphml", "gml", "gexf"])
def test_a_graph_file_with_a_matrix(kind, same_by_plan):
    graph = nx.path_graph("abc")
    nx.set_node_attributes(graph, {"a": 1, "b": 5, "c": 2}, "age")
    getattr(nx, f"write_{kind}")(graph, f"g.{kind}")
    np.save("x.npy", np.eye(3))
    same_by_plan(f"g.{kind}", "x.npy", directed=True)


def test_two_sheets_of_one_workbook(write, same_by_plan):
    with pd.ExcelWriter("book.xlsx") as book:
        for name, content in (("edges", EDGES), ("nodes", NODES)):
            pd.read_csv(write("table.csv", content)).to_excel(book, sheet_name=name, startrow=2)
    same_by_plan("book.xlsx", "book.xlsx")


def test_the_comments_have_counts_and_types_that_one_can_edit(write, capsys):
    write("edges.csv", EDGES)
    write("nodes.csv", NODES)
    assert call("inspect edges.csv --nodes nodes.csv") == 0
    plan = capsys.readouterr().out
    assert plan.startswith("# 4 nodes, 4 rows of edges and 3 features.\n")
    assert '# x = "number"\n# zip = "unused"\n# kind = "category"  # category (2 values)\n' in plan
    plan = plan.replace('# zip = "unused"', 'zip = "number"').replace('weight = "weight"\n', "")
    write("graph.toml", plan.replace("labels = []", 'labels = ["kind"]'))
    graph, labels = read_labelled("graph.toml")
    assert (graph.feature_names, graph.adjacency.max()) == (["x", "zip"], 1)
    assert labels.names == ["p", "q"]


def test_every_command_takes_a_plan_from_any_folder(write, monkeypatch):
    write("edges.csv", EDGES)
    write("nodes.csv", NODES)
    Path("plans").mkdir()
    flags = "--label-column kind --type zip=category"
    assert call(f"inspect edges.csv --nodes nodes.csv {flags} -o plans/graph.toml") == 0
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    for line in [
        "embed PLAN -o first.npz --dim 8 --steps 2 --save model --report page.html",
        "embed PLAN -o next.npz --load model",
        "convert PLAN -o folder",
        "cpc PLAN -o walks.npz --steps 1",
        "evaluate first.npz --edges PLAN",
        "devise fit PLAN --learned --steps 2 -o devise",
        "devise predict devise PLAN -o labels.csv",
    ]:
        assert call(line.replace("PLAN", "../plans/graph.toml")) == 0, line
    first, second = (dgi.read_embeddings(name) for name in ("first.npz", "next.npz"))
    np.testing.assert_allclose(first, second, atol=1e-5)
    assert call("embed ../plans/graph.toml -o ../nodes.csv") == 1
    assert Path("../nodes.csv").read_text() == NODES


@pytest.mark.parametrize(
    ("plan", "flags", "message"),
    [
        ("format = 2", {}, "upgrade dgi"),
        ("directed = yes", {}, "not valid TOML"),
        ("directd = true", {}, "did you mean 'directed'"),
        ('directed = "no"', {}, "directed cannot be 'no'"),
        ("", {}, r"one \[\[edges\]\] table"),
        ('[[edges]]\nsource = "a"', {}, "needs a line file"),
        ('[[edges]]\nfile = "edges.csv"\nsource = "sorce"', {}, "did you mean 'source'"),
        ('[[edges]]\nfile = "edges.csv"', {"directed": True}, "put 'directed' in it"),
        ('[[edges]]\nfile = "edges.csv"', {"nodes": "n.csv"}, "put 'nodes' in it"),
    ],
)
def test_a_bad_plan_is_named(plan, flags, message, write):
    write("edges.csv", EDGES)
    with pytest.raises(DGIError, match=message):
        dgi.read_graph(write("graph.toml", plan), **flags)


def test_a_stored_plan_of_format_1():
    graph, labels = read_labelled(Path(__file__).with_name("stored-plan") / "format-1.toml")
    assert graph.ids == ["user:1", "user:2", "item:1", "item:2"]
    assert graph.feature_names == ["user.age", "user.zip=20", "user.zip=70"]
    assert graph.adjacency.toarray()[:2, 2:].tolist() == [[1.5, 2], [0, 3]]
    assert (graph.node_types, graph.type_of.tolist()) == (("user", "item"), [0, 0, 1, 1])
    assert (graph.directed, labels.names) == (True, ["p", "q"])


def test_a_command_plans_and_prepares_its_graph_once(write, monkeypatch):
    calls = []

    def count(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(name) or function(*a, **k))

    for owner, name in [
        (planning, "plan_edges"),
        (Preprocessor, "apply"),
        (PreparedGraph, "features"),
    ]:
        count(owner, name)
    write("edges.csv", EDGES)
    write("nodes.csv", NODES)
    assert call("embed edges.csv --nodes nodes.csv -o out.npz --dim 8 --steps 2") == 0
    assert calls == ["plan_edges", "features"]


def test_reading_imports_no_torch_and_fitting_no_reader(write):
    write("edges.csv", EDGES)
    write("z.csv", "id,a,b\nx,1,0\ny,0,1\n")
    reading = """
import sys, dgi, dgi.cli
dgi.read_graph("edges.csv"), dgi.convert("edges.csv", None, "folder"), dgi.read_graph("folder")
assert dgi.cli.main(["inspect", "edges.csv"]) == dgi.cli.main(["similar", "z.csv", "x"]) == 0
assert "torch" not in sys.modules
"""
    fitting = """
import sys, dgi, numpy
dgi.DGI(dim=4, steps=1).fit(dgi.Graph(1 - numpy.eye(3), numpy.eye(3))).save("model")
dgi.load("model")
assert "dgi.io" not in sys.modules
"""
    for script in (reading, fitting):
        assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
