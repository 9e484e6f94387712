"""Tables as people save them give the graph that a clean file does, or name the flag to pass."""

import csv
import gzip
import io
import tempfile
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgi import DGIError, read_graph
from dgi.io.tables import table, text

EDGES = "source,target\na,b\nb,c\n"
NODES = "id,x,y\na,1.5,2\nb,3,4000\nc,5,6\n"
CLEAN = (["a", "b", "c"], [[1.5, 2], [3, 4000], [5, 6]], [[0, 1, 0], [1, 0, 1], [0, 1, 0]])


def contents(graph):
    return graph.ids, graph.features.tolist(), graph.adjacency.toarray().tolist()


def pairs(graph):
    return sorted(
        (graph.ids[a], graph.ids[b]) for a, b in zip(*graph.adjacency.nonzero(), strict=True)
    )


@pytest.fixture
def read(write):
    def read(edges=EDGES, nodes=NODES, **options):
        return read_graph(write("edges.csv", edges), nodes and write("nodes.csv", nodes), **options)

    return read


@pytest.mark.parametrize(
    "edges",
    [
        "\ufeffSource,Target\r\na,b\r\n\r\nb,c",
        "source,target\ra,b\rb,c\r",
        EDGES.encode("utf-16"),
        "user, friend\na, b\n   \nb, c\n",
        '"from", "to"\n"a", "b"\n"b", "c"\n',
        "source;target;\na;b;\nb;c;\n;;\n",
        "source,target\na,b,\nb,c,\n",
        "source|target\na|b\nb|c\n",
        ",when,target,source\n0,9,b,a\n1,8,c,b\n",
        ",u,v\n0,a,b\n1,b,c\n",
        "edge_id,person_1,person_2\n1,a,b\n2,b,c\n",
        "head,relation,tail\na,likes,b\nb,knows,c\n",
        "user1,user2,source\na,b,web\nb,c,app\n",
        "knows,whom\na,b\nb,c\n",
        "a,b\nb,c\n",
        "a b\nb c\n",
        "  a   b\n  b\tc \n",
        '# It is "a graph, I say\n% really\na b\n# more words\nb c\n',
        "# weight target source\n1 b a\n1 c b\n",
        "#source,target\na,b\n# a remark\nb,c\n",
        "#Made by hand\n#with two more words\na b\nb c\n",
        "Calls made in May\nsource target\na b\nb c\n",
        "Calls in May\n\nsource,target\na,b\nb,c\n",
        "Calls in May,\n,\na,b\nb,c\n",
        "Exported,today\nBy,me\n\nsource,target\na,b\nb,c\n",
        '"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n',
        "source,target\n------,------\na,b\nb,c\n",
        "sep=;\nsource;target\na;b\nb;c\n",
        "```csv\nsource,target\na,b\nb,c\n```\n",
        "source,target\na,b\nsource,target\nb,c\n",
    ],
)
def test_the_same_edges(edges, read):
    assert contents(read(edges)) == CLEAN


@pytest.mark.parametrize(
    "nodes",
    [
        '"x","ID","y"\n1.5,"a",2\n3.0,"b",4e3\n+5,"c",6\n',
        "x,y,name\n1.5,2,a\n3,4000,b\n5,6,c\n",
        ",x,y\na,1.5,2\nb,3,4000\nc,5,6\n",
        ",id,x,y,,\n0,a,1.5,2,,\n1,b,3,4000,,\n2,c,5,6,,\n",
        "a,1.5,2\nb,3,4000\nc,5,6\n",
        "country,2019,2020\na,1.5,2\nb,3,4000\nc,5,6\n".replace("country", "Country"),
        "id;x;y\na;1,5;2\nb;3;4.000\nc;5;6\n",
        "a;1,5;2\nb;3,0;4 000\nc;5,0;6\n",
        'id,x,y\na,1.5,2\nb,3,"4,000"\nc,5,6\n',
        "id\tx\ty\na\t1.5 kg\t$2\nb\t3 kg\t$4,000.00\nc\t5 kg\t$6\n",
        "Details,Values,\nid,x,y\na,1.5,2\nb,3,4000\nc,5,6\n",
    ],
)
def test_the_same_nodes(nodes, read):
    assert contents(read(nodes=nodes)) == CLEAN


@pytest.mark.parametrize(
    ("files", "message", "settling"),
    [
        (
            {"edges": "a,b\nb,c\n#c,a\n".replace("#", "# ")},
            "line 3: .*--comments",
            {"comments": True},
        ),
        (
            {"edges": "By,me\nsource,target\na,b\nb,c\n"},
            "--skip-rows edges.csv=1",
            {"skip_rows": {"edges.csv": 1}},
        ),
        (
            {"edges": 'source,target,note\na,b,"5 in\nb,c,x\n'},
            "line 2: .*--quotes",
            {"quotes": False},
        ),
        ({"edges": "a b\nb c\n#c a\n"}, "'#c' could start a comment", {"comments": True}),
        ({"edges": "source:target\na:b\nb:c\n"}, "--delimiter", {"delimiter": {"edges.csv": ":"}}),
        ({"nodes": NODES.replace("y", "é").encode("cp1252")}, "--encoding", {"encoding": "cp1252"}),
        (
            {"nodes": "id;x;y\na;1.500;2\nb;3;4000\nc;5;6\n"},
            "line 2: .*--decimal",
            {"decimal": "."},
        ),
        ({"nodes": 'id,x,y\na,"1,500",2\nb,3,4000\nc,5,6\n'}, "--decimal", {"decimal": ","}),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(files, message, settling, read):
    with pytest.raises(DGIError, match=message):
        read(**files)
    assert contents(read(**files, **settling)) == CLEAN


@pytest.mark.parametrize(
    ("edges", "count"),
    [
        ("0,1\n2,3\n", 2),
        ("0,1\nann,bob\n", 1),
        ("alice,bob\ncarol,dave\nbob,carol\n", 3),
        ("user1,user2\nuser3,user4\nuser2,user3\n", 3),
        ("AT&T,3M\n" + "".join(f"n{n},m{n}\n" for n in range(300)) + "n1,3M\n", 302),
        ("#python,#java\n#java,#go\n", 2),
        ("protein1,protein2\n9606.E1,9606.E2\n", 1),
        ("one,other\nNew York,Los Angeles\n", 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_first_row_is_a_header_only_if_it_is_no_edge(edges, count, read):
    assert read(edges, None).num_edges == count


def log(header):
    """Sixty edges from column A to column B, among other columns that a database might hold."""
    random = np.random.default_rng(0)
    kinds = {
        "A": lambda: random.integers(30, size=60),
        "B": lambda: random.integers(30, size=60),
        "key": lambda: np.arange(1000, 1060),
        "day": lambda: [f"2024-01-{day:02}" for day in random.integers(1, 29, 60)],
        "score": lambda: random.random(60).round(2),
        "word": lambda: random.choice(["web", "app", "mail"], 60),
        "code": lambda: random.integers(3, size=60),
    }
    columns = [column.split("=") for column in header.split(",")]
    frame = pd.DataFrame({name: kinds[kind]() for name, kind in columns})
    return frame.to_csv(index=False), [
        name for end in "AB" for name, kind in columns if kind == end
    ]


@pytest.mark.parametrize(
    "header",
    [
        "sender=A,recipient=B,subject=word",
        "from=A,to=B,source=word,target=score",
        "source_name=word,source_id=A,target_id=B,target_name=word",
        "employee=A,manager=B,from=day,to=day",
        "id1=A,id2=B,score=score",
        "id=A,friend_id=B,since=day",
        "transaction_id=key,payer=A,payee=B,amount=score",
        "created_at=day,caller=A,callee=B",
        ":START_ID=A,role=word,:END_ID=B,:TYPE=word",
        "h=A,r=code,t=B",
        "user=A,item=B,rating=code",
    ],
)
def test_the_ends_among_other_columns(header, read):
    edges, ends = log(header)
    columns = read(edges, None).columns
    assert [columns.source_column, columns.target_column] == ends


@pytest.mark.parametrize(
    "header",
    [
        "origin=A,dest=B,from=code,to=code",
        "x=A,y=code,z=B",
        "x=A,y=word,z=B",
        "no=key,who=A,what=word",
    ],
)
def test_ends_that_could_be_others(header, read):
    with pytest.raises(DGIError, match="pass --source-column and --target-column"):
        read(log(header)[0], None, header=True)


@pytest.mark.parametrize("layout", ["to_parquet", "to_json"])
def test_an_index_that_pandas_stores_apart(layout, write, tmp_path):
    frame = pd.DataFrame({"age": [2, 1, 9]}, pd.RangeIndex(1, 4))
    getattr(frame, layout)(path := tmp_path / f"n.{layout[3:]}")
    graph = read_graph(write("e.csv", "source,target\n1,2\n2,3\n"), path, id_column="")
    assert (graph.ids, graph.features.tolist()) == (["1", "2", "3"], [[2], [1], [9]])


def test_a_first_row_that_could_be_either(read):
    edges = "alice,bob\ncarol,dave\n"
    with pytest.raises(DGIError, match=r"line 1: .* --header edges.csv=yes or"):
        read(edges, None)
    assert [read(edges, None, header=header).num_edges for header in (True, "no")] == [1, 2]


def test_a_value_that_resembles_a_columns_name_is_kept(read):
    graph = read("user,item\nuser1,user2\n", "user1,5\nuser2,6\n")
    assert graph.features.tolist() == [[5], [6]]
    assert read(nodes="a,source\nb,source\nc,sink\nd,source\n").ids == [*"abcd"]


@pytest.mark.parametrize(
    "name",
    ["t.TSV", "t.csv.gz", "t.parquet", "t.parquet.gz", "t.jsonl", "t.json", "t.jsonl.gz", "t.xlsx"],
)
def test_every_format(name, write):
    def saved(role, clean):
        frame, content = pd.read_csv(io.StringIO(clean)), io.BytesIO()
        kind = name.lower().split(".")[1]
        {
            "tsv": lambda: frame.to_csv(content, sep="\t"),
            "csv": lambda: frame.to_csv(content, index=False),
            "parquet": lambda: frame.set_index(frame.columns[0]).to_parquet(content),
            "jsonl": lambda: frame.to_json(content, orient="records", lines=True),
            "json": lambda: frame.to_json(content, orient="records", indent=1),
            "xlsx": lambda: frame.to_excel(content, startrow=2, startcol=1, index=False),
        }[kind]()
        pack = gzip.compress if name.endswith(".gz") else bytes
        return write(role + name, pack(content.getvalue()))

    assert contents(read_graph(saved("e", EDGES), saved("n", NODES))) == CLEAN


def test_json_keeps_ids_as_they_are_written(write):
    lines = '{"source": 12345678901234567890123, "target": "2024-01-01"}\n'
    lines += '{"source": "007", "target": 7}'
    ids = read_graph(write("e.jsonl", lines)).ids
    assert ids == ["12345678901234567890123", "007", "2024-01-01", "7"]


def test_a_workbooks_sheets(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Read me first"])
    for name, rows in (("Links", EDGES), ("Nodes", NODES)):
        sheet = book.create_sheet(name)
        for row in rows.split():
            sheet.append(row.split(","))
    book.save(path)
    with pytest.raises(DGIError, match=r"--sheet book.xlsx=Links"):
        read_graph(path)
    assert read_graph(path, sheet="Links").num_edges == 2
    book["Links"].title = "edges"
    book.save(path)
    assert contents(read_graph(path, path)) == CLEAN


def test_networkxs_edge_lists(tmp_path):
    graph = nx.Graph([("a", "b", {"kind": "x", "weight": 2.5}), ("b", "c", {})])
    nx.write_edgelist(graph, tmp_path / "g.edgelist")
    assert read_graph(tmp_path / "g.edgelist").adjacency.data.tolist() == [2.5, 2.5, 1, 1]


@settings(max_examples=150)
@given(
    st.lists(
        st.text("ab1 ,;|\t\"'é\n", min_size=1, max_size=5).map(str.strip).filter(bool),
        min_size=2,
        max_size=8,
        unique=True,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_a_csv_writer_wrote_reads_back(ids, delimiter, end, quoting, encoding):
    edges = list(pairwise(ids))
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "edges.csv")).open("w", encoding=encoding, newline="") as file:
            writer = csv.writer(file, delimiter=delimiter, lineterminator=end, quoting=quoting)
            writer.writerows([("source", "target"), *edges])
        assert pairs(read_graph(path, directed=True)) == sorted(edges)


@pytest.mark.parametrize("delimiter", [",", " "])
@pytest.mark.parametrize("odd", ["# note", "   ", "x{}{}y", 'x{} "y"'])
def test_the_slow_parser_takes_over_where_the_fast_one_stopped(delimiter, odd, write, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 256)
    lines = [f"{n}{delimiter}{n + 1}" for n in range(600)]
    lines.insert(400, odd.format(delimiter, " "))
    graph = read_graph(write("e.txt", "\n".join(lines)), directed=True)
    expected = [(str(n), str(n + 1)) for n in range(600)] + [("x", "y")] * ("x" in odd)
    assert pairs(graph) == sorted(expected)
    assert not any("repeated" in note for note in graph.notes)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("e.csv", "", "is empty"),
        ("e.csv", ",a,b,c\na,0,1,1\nb,1,0,0\nc,1,0,0\n", "adjacency matrix"),
        (
            "e.csv",
            "user,m1,m2,m3\n" + "".join(f"u{n},1,,5\n" for n in range(9)),
            "adjacency matrix",
        ),
        ("e.csv", "0,1,0,1\n1,0,0,0\n0,0,0,1\n1,0,1,0\n", "adjacency matrix"),
        ("e.csv", "s,t\na,b\nb\n", "line 3: 1 cells, where the table has 2"),
        ("e.csv", "a,b\nb,c,1\nc,d,1\n", "line 2: 3 cells"),
        ("e.csv", 's,t\na,b\nb,"c\na,c\n', "line 3: check the quotes"),
        ("e.csv", "s,t\na,b\nb," + "c" * text.MAX_LINE, "line 3: over the limit"),
        ("e.csv", ",".join("x" * (table.MAX_COLUMNS + 1)), "over the limit of 50,000"),
        ("e.csv.gz", gzip.compress(EDGES.encode() * 9)[:-9], "cut off"),
        ("e.csv.zip", "PK", "unpack it"),
        ("e.parquet", "PAR1", "cannot be read as Parquet"),
        ("e.xlsx", "text", "not an .xlsx"),
        ("e.jsonl", '{"source": 1, "target": 2}\n\n{"source": 1,\n', "line 3: not valid JSON"),
        ("e.json", "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named(name, content, message, write):
    with pytest.raises(DGIError, match=f"{name}.*{message}"):
        read_graph(write(name, content))
