"""Typed graphs from every source, and on every path."""

import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

import dgi
from dgi import DGI, DGIError, read_graph
from dgi.cli import main
from dgi.matrices import as_array
from tests.groups import group_edges, purity

SHOP = Path(__file__).parents[2] / "datasets" / "shop"
EDGES = ["orders.csv", "reviews.csv"]
NODES = ["customers.csv", "products.csv"]
FILES = "orders.csv reviews.csv --nodes customers.csv --nodes products.csv --typed"


@pytest.fixture(autouse=True)
def _shop(tmp_path, monkeypatch):
    shutil.copytree(SHOP, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def call(line):
    return main(line.split())


def sizes(graph):
    return dict(zip(graph.node_types, np.bincount(graph.type_of).tolist(), strict=True))


def test_each_type_has_only_its_own_columns():
    graph = read_graph(EDGES, NODES, typed=True)
    assert sizes(graph) == {"customer_id": 45, "product_id": 15}
    assert graph.relations == ("orders customer_id-product_id", "reviews customer_id-product_id")
    prepared = DGI(dim=16, steps=0).fit_graph(graph).prepared
    scaled = pd.DataFrame(as_array(prepared.features()), graph.ids, prepared.scaling.names)
    ages = pd.read_csv("customers.csv").age
    assert np.corrcoef(scaled["customer_id.age"][:45], ages)[0, 1] == pytest.approx(1)
    assert scaled["customer_id.age"].sum() == pytest.approx(0, abs=1e-4)
    assert not scaled["customer_id.age"]["product_id:1":].any()
    assert np.square(scaled).sum(axis=1).groupby(graph.type_of).mean().tolist() == pytest.approx(
        [1, 1], abs=0.1
    )


@pytest.mark.parametrize("preset", ["auto", "multiplex"])
def test_files_a_plan_a_folder_and_some_ids_all_give_the_same_vectors(preset, write):
    assert call(f"embed {FILES} -o z.npz --preset {preset} --dim 32 --steps 3 --save model") == 0
    expected = dgi.read_embeddings("z.npz")
    assert call(f"inspect {FILES} -o graph.toml") == call(f"convert {FILES} -o folder") == 0
    write("ids.txt", "product_id:3\ncustomer_id:7\n")
    for source in (FILES.removesuffix("--typed"), "graph.toml", "folder", "folder --only ids.txt"):
        assert call(f"embed {source} -o again.npz --load model") == 0
        again = dgi.read_embeddings("again.npz")
        assert_allclose(again.vectors, expected.select(again.ids).vectors, atol=1e-4)
    assert call(f"embed folder -o again.npz --preset {preset} --dim 32 --steps 3") == 0
    assert call(f"embed {FILES} -o again.npz --load model --steps 2 --report page.html") == 0


def test_a_new_relation_or_type_is_counted_and_named(write, caplog):
    model = DGI(dim=16, steps=1).fit(read_graph(EDGES, NODES, typed=True))
    write("visits.csv", "customer_id,store_id\n1,1\n2,1\n3,2\n")
    vectors = model.embed(read_graph([*EDGES, "visits.csv"], NODES, like=model))
    assert "with 3 rows, whose columns it cannot use: 'customer_id-store_id'" in caplog.text
    assert "with 2 nodes, whose columns it cannot use: 'store_id'" in caplog.text
    assert vectors["store_id:1"].any()
    with pytest.raises(DGIError, match="edges lack columns that the model reads: 'stars'"):
        model.transform(read_graph(EDGES, NODES, like=model, exclude="stars"))


def test_a_table_with_three_keys_and_a_key_among_the_nodes(write):
    write("sales.csv", "sale_id,buyerId,shop_id,item_id,eur\n1,1,1,1,5\n2,2,1,,7\n3,2,2,1,9\n")
    write("shops.csv", "id,city_id,size\n1,1,30\n2,1,50\n")
    write("cities.csv", "city_id,people\n1,900\n2,70\n")
    write("items.csv", "id,weight\n1,3\n")
    write("people.csv", "buyerId,age\n1,30\n2,40\n")
    arguments = ["sales.csv", ["shops.csv", "cities.csv", "items.csv", "people.csv"]]
    dgi.inspect(*arguments, "graph.toml", typed=True)
    for graph in (read_graph(*arguments, typed=True), read_graph("graph.toml")):
        assert sizes(graph) == {"buyerId": 2, "shop_id": 2, "item_id": 1, "city_id": 2}
        assert graph.relations == (
            "buyerId-shop_id",
            "buyerId-item_id",
            "shop_id-item_id",
            "id-city_id",
        )
        assert graph.num_edges == 3 + 2 + 2 + 2
        (first, second) = DGI(dim=8, steps=0).fit(graph).preprocessor_.summaries.tables
        assert [group.node_type for group in first.groups + second.groups] == [
            "buyerId",
            "shop_id",
            "item_id",
        ]


def test_several_files_that_may_share_numbers_ask(capsys):
    assert call("inspect orders.csv reviews.csv") == 1
    assert "pass --typed to keep kinds apart, or --no-bipartite" in capsys.readouterr().err
    assert read_graph(EDGES, bipartite=False).relations == ("orders", "reviews")


def test_neo4js_files_are_typed_by_their_headers(write):
    write("acted.csv", ":START_ID(Actor),:END_ID(Movie),:TYPE\n1,1,ACTED\n2,1,VOICED\n")
    write("knows.csv", ":START_ID(Actor),:END_ID(Actor),:TYPE\n1,2,KNOWS\n")
    write("actors.csv", "key:ID(Actor),born:int\n1,1964\n2,1967\n")
    graph = read_graph(["acted.csv", "knows.csv"], "actors.csv")
    assert graph.ids == ["Actor:1", "Actor:2", "Movie:1"]
    assert graph.relations == ("ACTED", "VOICED", "KNOWS")


def test_types_by_a_column_by_a_file_and_by_the_edges(write):
    edges = {"source": [*"aab"], "target": [*"xsy"], "type": ["by", "on", "by"]}
    by_column = {"id": [*"abxys"], "type": ["paper", "paper", "author", "author", "subject"]}
    graph = read_graph(edges, [by_column, np.array([[7.0]])])
    assert sizes(graph) == {"paper": 2, "author": 2, "subject": 1}
    assert as_array(graph.features).tolist() == [[0], [0], [0], [0], [7]]
    papers = write("papers.csv", "id,year\na,2001\nb,2002\n")
    assert sizes(read_graph(edges, papers)) == {"papers": 2, "by target": 2, "on target": 1}


def test_rows_marked_for_tests_are_asked_about(write, capsys):
    write("kg.csv", "head,relation,tail,split\na,is,b,train\nb,has,c,val\nc,is,d,test\n")
    assert call("inspect kg.csv") == 1
    assert "--where split=train, or all with --exclude split" in capsys.readouterr().err
    assert call("inspect kg.csv --where split=train,val -o graph.toml") == 0
    assert read_graph("graph.toml").ids == [*"abc"]
    assert read_graph("kg.csv", exclude="split").num_edges == 3
    write("kg.txt", "0 0 1\n1 1 2\n")
    assert read_graph("kg.txt", source_column=0, target_column=2).relations == ("0", "1")


def test_gephis_type_is_no_relation():
    graph = read_graph({"Source": [*"ab"], "Target": [*"bc"], "Type": ["Directed", "Undirected"]})
    assert (graph.relations, graph.edge_rows) == (("edge",), ())


def test_hetero_data_goes_in_and_comes_back():
    data = HeteroData()
    data["paper"].x = torch.randn(6, 3)
    data["author"].num_nodes = 4
    data["author", "writes", "paper"].edge_index = torch.tensor([[0, 1, 2, 3, 0], [0, 1, 2, 3, 5]])
    data["author", "writes", "paper"].edge_attr = torch.randn(5, 1)
    data["paper", "cites", "paper"].edge_index = torch.tensor([[0, 1], [4, 4]])
    graph = dgi.as_graph(ToUndirected(merge=False)(data))
    assert (graph.relations, graph.num_edges) == (("author writes paper", "paper cites paper"), 7)
    assert graph.adjacency[tuple(graph.rows(["author:0", "paper:5"]))] == 1
    embeddings = DGI(dim=16, steps=2).fit(data).embed(data)
    back = embeddings.to_pyg(data)
    assert_allclose(back["author"].x[2], embeddings["author:2"])
    assert_allclose(back["paper"].x, embeddings.by_type(data)["paper"].vectors)
    assert data["paper"].x.shape == (6, 3)


def test_a_multigraph_keeps_its_keys_types_and_values():
    source = nx.MultiGraph()
    source.add_nodes_from("ab", type="person", age=30)
    source.add_node("shop", type="place")
    source.add_edges_from([("a", "b", "knows", {}), ("a", "b", "pays", {"eur": 5})])
    source.add_edge("b", "shop", "pays", eur=9)
    graph = dgi.as_graph(source)
    assert (sizes(graph), graph.relations) == ({"person": 2, "place": 1}, ("knows", "pays"))
    assert DGI(dim=8, steps=1).fit(source).preprocessor_.edge_columns == ["eur"]


def test_bond_types_tell_molecules_apart():
    ring = torch.tensor([[0, 1, 2, 1, 2, 0], [1, 2, 0, 0, 1, 2]])
    molecules = [Data(torch.eye(3), ring, torch.full((6, 1), kind)) for kind in (0, 1, 0, 1)]
    single, double, again, _ = (
        DGI("infograph", steps=2).fit(molecules).embed(molecules, level="graph").vectors
    )
    assert_allclose(single, again, atol=1e-5)
    assert np.abs(single - double).max() > 0.1


def test_hundreds_of_relations_and_one_that_is_rare_but_says_all():
    rare, groups = group_edges(1000, degree=4, inside=1)
    noise = group_edges(1000, degree=60, inside=0, seed=1)[0]
    edges = pd.concat([rare.assign(type="rare"), noise.assign(type="common")])
    scores = []
    for table in (edges, edges[["source", "target"]]):
        graph = read_graph(table)
        scores.append(purity(DGI(dim=128).fit(graph).embed(graph), groups))
    assert scores[0] > scores[1] + 0.1

    edges, groups = group_edges(2000)
    graph = read_graph(edges.assign(type=np.arange(len(edges)) % 300))
    assert purity(DGI(dim=128).fit(graph).embed(graph), groups) > 0.9


def test_multiplex_is_dgi_on_each_relation_and_gives_their_mean():
    graph = read_graph(EDGES, NODES, typed=True)
    model = DGI("multiplex", dim=8, steps=2, device="cpu")
    source = model.fit_graph(graph)
    method = model.model_
    views = [own.view() for own in source.along(graph.relations)]
    pairs = list(zip(method.encoder.by_relation, views, strict=True))
    patches = torch.stack([encoder(view) for encoder, view in pairs])
    assert_allclose(model.transform(source), patches.mean(0).detach(), atol=1e-5)

    parts = (method.corruption, method.readout, method.infomax)
    torch.manual_seed(0)
    losses = [dgi.methods.DeepGraphInfomax(encoder, *parts)(view) for encoder, view in pairs]
    torch.manual_seed(0)
    torch.testing.assert_close(method(views), sum(losses) / 2)


def test_a_model_of_format_1_ignores_relations_and_edge_columns():
    stored = dgi.load(Path(__file__).with_name("stored") / "format-1-edges-only.safetensors")
    edges = pd.read_csv(SHOP.with_name("example") / "edges.csv")
    rich = edges.assign(type=np.arange(len(edges)) % 3, eur=np.arange(len(edges)))
    expected = stored.transform(read_graph(edges))
    for graph in (read_graph(rich), read_graph(rich.assign(split="train"), like=stored)):
        assert_allclose(stored.transform(graph), expected, atol=1e-6)


def test_the_racing_database(real_data):
    folder = real_data / "typed" / "f1"
    edges = [folder / f"{name}.csv.gz" for name in ("results", "qualifying")]
    nodes = [folder / f"{name}.csv.gz" for name in ("drivers", "races", "constructors", "circuits")]
    graph = read_graph(edges, nodes, typed=True)
    assert sizes(graph) == {"raceId": 1149, "driverId": 864, "constructorId": 212, "circuitId": 77}
