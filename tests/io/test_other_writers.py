"""Files as other programs write them give the right graph, or an error whose remedy works."""

import gzip
import re
import shlex

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dgi
from dgi import DGIError, read_graph
from dgi.cli import main


def weights(graph):
    entries = graph.adjacency.todok().items()
    return {f"{graph.ids[a]}>{graph.ids[b]}": weight for (a, b), weight in entries}


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Run a command that must fail, and then again with each flag that its error names."""
    monkeypatch.chdir(tmp_path)

    def follow(command, *remedies):
        assert main(shlex.split(command)) == 1
        error = capsys.readouterr().err.splitlines()[-1]
        for remedy in remedies:
            assert remedy in error
            assert main(shlex.split(f"{command} {remedy}")) == 0
        return error

    return follow


@pytest.mark.parametrize(
    ("header", "sides"),
    [
        ("user_id,item_id\n", ("user_id", "item_id")),
        ("movieId,customerId\n", ("movieId", "customerId")),
        (":START_ID(Actor),:END_ID(Movie)\n", ("Actor", "Movie")),
        ("% bip unweighted\n% 3 2 2\n", ("source", "target")),
    ],
)
def test_two_kinds_with_the_same_numbers_are_kept_apart(header, sides, write):
    graph = read_graph(write("e.csv", header + "1,1\n1,2\n2,1\n"))
    assert sorted(graph.ids) == sorted(f"{side}:{n}" for side in sides for n in (1, 2))
    assert graph.num_edges == 3


@pytest.mark.parametrize(
    "header",
    [
        *("source,target", "id_1,id_2", "rater,ratee", "user_id,friend_id", "citing,cited", "u,v"),
        *("from_account,to_account", "nameOrig,nameDest", ":START_ID(P),:END_ID(P)", "3,4"),
    ],
)
def test_an_ordinary_graph_gets_no_word_about_sides(header, write):
    graph = read_graph(write("e.csv", f"{header}\n1,2\n2,3\n3,4\n"))
    assert graph.num_nodes == 4
    assert "bipartite" not in " ".join(graph.notes)


def test_neo4js_node_files_find_their_sides(write):
    edges = write("e.csv", ":START_ID(Actor),role,:END_ID(Movie),:TYPE\n1,Neo,1,IN\n2,Tri,1,IN\n")
    actors = write("a.csv", "born:int,personId:ID(Actor)\n1964,1\n1967,2\n")
    films = write("m.csv", ":ID(Movie),emb:float[]\n1,0.1;0.2\n2,0.3;0.4\n")
    graph = read_graph(edges, [actors, films])
    assert graph.ids == ["Actor:1", "Actor:2", "Movie:1", "Movie:2"]
    assert graph.features[:, 0].tolist()[:2] == [1964, 1967]
    assert graph.features[2:, -2:].tolist() == [[0.1, 0.2], [0.3, 0.4]]


TRIPLES = "".join(f"{n // 2} {n % 2} {n + 1}\n" for n in range(6))
SAVETXT = "".join(f"{a:.18e} {a + 1:.18e}\n" for a in range(3))
REMEDIES = {
    "unknown kinds": ("drug,gene\n1,1\n1,2\n", ["--bipartite", "--no-bipartite"]),
    "R's numbers": ("s,t\n100000,1\n2,1e+05\n", ["--exact-ids"]),
    "savetxt": (SAVETXT, ["--exact-ids"]),
    "several targets": ("s\tt\nann\ttea jam\nbob\tjam pie\ncy\ttea\n", ["--exact-ids"]),
    "signed weights": ("s,t,weight\na,b,-1\nb,c,2\n", ["--unweighted"]),
    "blank weights": ("s,t,weight\na,b,\nb,c,2\n", ["--unweighted"]),
}


@pytest.mark.parametrize("name", REMEDIES)
def test_the_remedy_for_an_edge_file_works(name, write, follow):
    content, remedies = REMEDIES[name]
    write("e.txt", content)
    follow("inspect e.txt", *remedies)


def test_numbered_triples_ask_for_their_ends(write, follow):
    write("e.txt", TRIPLES)
    assert "'0' and '2'; pass --source-column and --target-column" in follow("inspect e.txt")
    assert read_graph("e.txt", source_column=0, target_column=2).num_edges == 6


def test_a_table_with_no_header_is_told_its_side(write, follow):
    write("e.txt", "1 1\n1 2\n2 1\n")
    write("u.txt", "1 31.5\n2 45.5\n")
    follow("inspect e.txt --bipartite --nodes u.txt", "--side u.txt=0", "--side u.txt=1")
    assert read_graph("e.txt", "u.txt", bipartite=True, side="target").ids[0] == "target:1"


def test_layouts_that_cannot_be_read_are_named(write, follow):
    write("all.csv", "_id,_labels,name,_start,_end,_type\n0,:P,a,,,\n1,:P,b,,,\n,,,0,1,KNOWS\n")
    assert "APOC" in follow("inspect all.csv")
    nx.write_edgelist(nx.grid_2d_graph(2, 2), "grid.csv", delimiter=",", data=False)
    assert "piece of a tuple" in follow("inspect grid.csv --source-column 0 --target-column 1")
    nx.write_gml(nx.path_graph(3), "g.gml")
    assert "leave out --bipartite" in follow("inspect g.gml --bipartite")
    with pytest.raises(DGIError, match="holds lists"):
        read_graph({"source": ["a", "b"], "target": [["b"], ["c", "d"]]})


@pytest.mark.parametrize("data", [False, True])
def test_networkxs_grid(data, tmp_path):
    grid = nx.grid_2d_graph(3, 3)
    nx.write_edgelist(grid, tmp_path / "grid.txt", data=data)
    graph = read_graph(tmp_path / "grid.txt")
    assert (sorted(graph.ids), graph.num_edges) == (sorted(map(str, grid)), 12)


def test_networkxs_attributes_between_commas(write):
    path = write("e.csv", "0,1,{'weight': 3, 'color': 'red'}\n1,2,{}\n2,3,{'weight': 0.5}\n")
    assert weights(read_graph(path, directed=True)) == {"0>1": 3, "1>2": 1, "2>3": 0.5}


def test_a_delimiter_of_two_characters(write):
    path = write("ratings.dat", "1::10::5::978300760\n2::10::3::978302109\n")
    ends = {"source_column": 0, "target_column": 1, "weight_column": 2}
    assert weights(read_graph(path, delimiter="::", directed=True, **ends)) == {
        "1>10": 5,
        "2>10": 3,
    }
    assert read_graph(path, delimiter="::").num_edges == 2


def test_two_directions_that_disagree_are_counted(write, tmp_path):
    path = write("e.csv", "s,t,weight\na,b,3\nb,a,5\nb,c,1\nc,b,1\nc,d,2\n")
    assert read_graph(path).notes[-1].endswith("unless you pass --directed: 1")
    assert "--directed" not in read_graph(path, directed=True).notes[-1]


@pytest.mark.parametrize("kind", ["csv", "csv.gz", "snappy.parquet", "json"])
def test_sparks_folders(kind, tmp_path):
    tables = {
        "edges": pd.DataFrame({"src": [*"abcd"], "dst": [*"bcde"]}),
        "nodes": pd.DataFrame({"id": [*"abcd"], "age": [4, 5, 6, 7]}),
    }
    for name, table in tables.items():
        (tmp_path / name).mkdir()
        for other in ("_SUCCESS", f"part-00000-c000.{kind}", ".part-00001.crc"):
            (tmp_path / name / other).touch()
        for number, part in enumerate([table[:3], table[3:]], 1):
            path = tmp_path / name / f"part-0000{number}-c000.{kind}"
            if kind == "json":
                part.to_json(path, orient="records", lines=True)
            else:
                (part.to_csv if "csv" in kind else part.to_parquet)(path, index=False)
    dgi.inspect(tmp_path / "edges", tmp_path / "nodes", tmp_path / "graph.toml")
    for graph in (read_graph(*(tmp_path / n for n in tables)), read_graph(tmp_path / "graph.toml")):
        assert (graph.ids, graph.num_edges) == ([*"abcde"], 4)
        assert graph.features[:4, 0].tolist() == [4, 5, 6, 7]


NESTED = """<graphml><key id="k" for="all" attr.name="weight"><default>2</default></key>
<key id="g" for="node" yfiles.type="nodegraphics"/><graph edgedefault="undirected">
<node id="a"><data key="k">7</data><data key="g"><y:Node><y:Geometry x="3" y="4"/></y:Node></data>
</node><node id="b" yfiles.foldertype="folder"><graph edgedefault="directed"><node id="c"/>
<node id="d"/><edge source="c" target="d"><data key="k">5</data></edge></graph></node>
<edge source="a" target="c"/><edge source="b" target="a" directed="true"/></graph></graphml>"""
GEXF = """<gexf xmlns="http://www.gexf.net/1.3"><graph defaultedgetype="undirected">
<attributes class="node"><attribute id="0" title="weight" type="short"><default>2</default>
</attribute></attributes><nodes><node id="a"><attvalues><attvalue for="0" value="7"/></attvalues>
</node><node id="b"><nodes><node id="c"/><node id="d"/></nodes></node></nodes><edges>
<edge source="c" target="d" weight="5" type="directed"/><edge source="a" target="c" weight="2"/>
<edge source="b" target="a" weight="2.0" type="directed"/></edges></graph></gexf>"""
PAJEK = '*Vertices 4\n1 "a" 0.1 0.2\n2 b\n3 "c"\n4 "d"\n*Arcs\n3 4 5\n2 1 2 c Red\n*Edges\n1 3 2\n'


@pytest.mark.parametrize(
    ("name", "text"), [("g.graphml", NESTED), ("g.gexf", GEXF), ("g.net", PAJEK)]
)
def test_nested_graphs_defaults_and_mixed_directions(name, text, write):
    graph = read_graph(write(name, text), directed=True)
    assert weights(graph) == {"c>d": 5, "a>c": 2, "c>a": 2, "b>a": 2}
    assert graph.features.tolist() == ([[]] * 4 if name == "g.net" else [[7], [2], [2], [2]])


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("g.sif", "a pp b c\nd\n", {"a>b": 1, "a>c": 1}),
        ("g.sif", "a a\tpp\tb\nc\nd\n", {"a a>b": 1}),
        ("g.adjlist", "# made today\na b c\nb\n\nd\n", {"a>b": 1, "a>c": 1}),
        ("g.net", "*Vertices 4\n*Arcslist\n1 2 3\n", {"1>2": 1, "1>3": 1}),
        ("g.net", "*Vertices 4 1\n*Matrix\n0 2 0\n", {"1>3": 2}),
        (
            "g.mtx",
            "%%MatrixMarket matrix coordinate real symmetric\n4 4 1\n2 1 3\n",
            {"1>2": 3, "2>1": 3},
        ),
        (
            "g.gml",
            'graph [ directed 1 node [ id 0 note "5e-05 Inf " ] node [ id 1 ] node [ id 2 ]\n'
            "node [ id 3 x NaN ] edge [ source 0 target 1 weight 5e-05 ] ]",
            {"0>1": 5e-5},
        ),
    ],
)
def test_formats_by_their_extension(name, text, expected, write):
    graph = read_graph(write(name, text), directed=True)
    assert (weights(graph), graph.num_nodes) == (expected, 4)


def test_what_networkx_writes_as_pajek_and_adjlist(tmp_path):
    source = nx.les_miserables_graph()
    for name, writer in (("g.net", nx.write_pajek), ("g.adjlist", nx.write_adjlist)):
        writer(source, tmp_path / name)
        assert weights(read_graph(tmp_path / name)).keys() == weights(dgi.as_graph(source)).keys()
    assert weights(read_graph(tmp_path / "g.net")) == weights(dgi.as_graph(source))


@pytest.mark.parametrize(
    "cell",
    ["[np.float64({}), np.float64(0.5)]", "array([{}, 0.5], dtype=float32)", "tensor([{}, 0.5])"],
)
def test_vectors_as_python_prints_them(cell):
    nodes = {"id": [*"ab"], "v": [cell.format(value) for value in (0.25, -1.5)]}
    assert read_graph({"s": ["a"], "t": ["b"]}, nodes).features.tolist() == [
        [0.25, 0.5],
        [-1.5, 0.5],
    ]


def test_a_vector_that_numpy_cut_short_is_an_error():
    nodes = {"id": [*"ab"], "v": [str(np.linspace(n, 2, 2000)) for n in (0, 1)]}
    with pytest.raises(DGIError, match="cut short"):
        read_graph({"s": ["a"], "t": ["b"]}, nodes)


@pytest.mark.parametrize("name", ["lines_of_code", "linesOfCode", "visits_per_zip"])
def test_a_count_is_no_code(name):
    assert read_graph({"s": ["a"], "t": ["b"]}, {"id": [*"ab"], name: [9, 70]}).feature_names == [
        name
    ]


def test_a_series_in_each_row(write, follow):
    values = np.random.default_rng(0).normal(size=(6, 40)).round(3)
    lines = (f"{n % 2}\t" + "\t".join(map(str, row)) for n, row in enumerate(values))
    write("ucr.tsv", "\n".join(lines))
    command = "cpc ucr.tsv --kind series -o z.npz --steps 1 --horizon 2 --dim 4"
    follow(command, "--rows steps", "--rows series --exclude 0")
    series = dgi.read_sequences("ucr.tsv", rows="series", exclude=0)
    assert np.allclose(np.stack(series.arrays)[..., 0], values)


def test_sensor_rows_that_share_a_second(write, follow):
    write(
        "s.csv", "time,level\n" + "".join(f"2024-01-01 00:00:{n // 2:02},{n}\n" for n in range(40))
    )
    follow("cpc s.csv -o z.npz --steps 1 --horizon 2 --dim 4", "--exclude 'time'")


@pytest.mark.parametrize("cell", ['"[{}, 0.5]"', "{};0.5"])
def test_vectors_in_one_cell(cell, write):
    path = write("z.csv", f"nodeId,embedding\n7,{cell.format(0.25)}\n8,{cell.format(-1.0)}\n")
    assert dgi.read_embeddings(path)["8"].tolist() == [-1, 0.5]


@pytest.mark.parametrize("name", ["e.jsonl.gz", "e.csv.gz", "e.graphml.gz", "e.sif.gz"])
def test_a_file_that_unpacks_beyond_memory_is_refused_before_it_is_read(name, write, monkeypatch):
    monkeypatch.setattr(dgi.memory, "total_memory", lambda: 2 << 30)
    path = write(name, gzip.compress(b'{"s":"a","t":"b"}\n' * 600_000) * 1000)  # over 10 GB
    with pytest.raises(DGIError, match=f"reading .*{re.escape(name)} needs about"):
        read_graph(path)
