"""A score is about the exported vectors, and labels that were features are never scored."""

import json

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import dgi
from dgi import DGI, DGIError, read_graph
from dgi.cli import main
from dgi.evaluate import Score, hold_out
from dgi.evaluate.links import own_edges
from dgi.reports import Comparison, compare_links
from tests.groups import group_edges

EDGES, GROUPS = group_edges(200, inside=0)
TEAMS = np.random.default_rng(0).choice(["red", "blue"], 200)
NODES = pd.DataFrame({"id": GROUPS.index, "team": TEAMS, "age": np.arange(200) % 7})


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EDGES.to_csv("e.csv", index=False)
    NODES.to_csv("n.csv", index=False)


def call(line):
    return main(line.split())


@pytest.mark.parametrize("name", ["z.parquet", "z.npz"])
def test_an_export_names_its_model_and_features_and_a_leak_is_refused(name, capsys):
    assert call(f"embed e.csv --nodes n.csv -o {name} --dim 16 --save model") == 0
    with safe_open("model", "np") as file:
        fingerprint = json.loads(file.metadata()["dgi"])["fingerprint"]
    origin = dgi.read_embeddings(name).select(["1"]).origin
    assert (origin.model, origin.features) == (fingerprint, ("team", "age"))
    assert origin == dgi.load("model").origin()

    evaluate = f"evaluate {name} --labels n.csv --label-column Team --repeats 2 --json"
    assert call(evaluate) == 1
    assert "embed again with --label-column 'team'" in capsys.readouterr().err
    assert call(f"embed e.csv --nodes n.csv -o {name} --dim 16 --label-column team") == 0
    assert call(evaluate) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"]["mean"] < 65


def test_a_format_with_no_room_says_that_it_cannot_know(capsys):
    assert call("embed e.csv --nodes n.csv -o z.csv --dim 16") == 0
    assert call("evaluate z.csv --labels n.csv --label-column team --repeats 2") == 0
    assert "does not say which columns were features" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["team", "y"])
def test_the_report_and_devise_know_a_feature_under_any_name(name):
    graph = read_graph(EDGES, NODES)
    values = pd.Series(TEAMS, GROUPS.index, name=name).map({"red": "a", "blue": "b"})
    model = DGI(dim=8, steps=0).fit(graph)
    with pytest.raises(DGIError, match="features, in 'team'"):
        dgi.report(
            model,
            graph,
            "page.html",
            dgi.read_labels({"id": values.index, name: values.to_numpy()}),
        )
    with pytest.raises(DGIError, match="'team' are also among"):
        dgi.DeViSE(model, steps=1).fit(graph, values, label_vectors="learned")


def test_a_loaded_models_verdict_is_about_the_vectors_that_it_exports(capsys):
    assert call("embed e.csv -o z.npz --dim 16 --save model") == 0
    group_edges(200, seed=3)[0].to_csv("other.csv", index=False)
    assert call("embed other.csv -o z.npz --load model --report page.html") == 0
    auc = own_edges(read_graph("other.csv")).scores(dgi.read_embeddings("z.npz").vectors)[0]
    verdict = capsys.readouterr().out
    assert verdict.startswith("The vectors fail to predict links")
    assert f"AUC is {auc.mean:.1f}%" in verdict


def test_a_lead_over_the_untrained_model_is_no_success():
    comparison = Comparison()
    for side, auc in {"trained": 30, "untrained": 26, "raw features": 20, "degrees": 90}.items():
        comparison.add(side, [Score.of("link ROC AUC", [auc, auc + 1, auc - 1], "percent", "")])
    is_well, words = comparison.verdict()
    assert not is_well
    assert words.startswith("The vectors fail to predict links: link ROC AUC is 30.0%, against 90")


def test_two_sides_are_compared_with_popularity_and_not_with_common_neighbours():
    holdout = hold_out(read_graph(EDGES, bipartite=True), 0.2)
    comparison = compare_links(DGI(dim=8, steps=0).fit(holdout.graph), holdout)
    assert comparison.sides == ["trained", "untrained", "raw features", "the product of degrees"]
    products = holdout.graph.edges.degree()[holdout.pairs].prod(0).reshape(2, -1)
    auc = 50 + 50 * np.sign(products[0][:, None] - products[1]).mean()
    assert holdout.degree_product()[0].mean == pytest.approx(auc)


def test_another_methods_published_score_is_named(write, capsys):
    write("r.toml", 'dataset = "planted"\npublished = 9\npublished_for = "MAE"\n[model]\ndim = 8')
    assert call("run r.toml --steps 0") == 0
    assert "MAE, published" in capsys.readouterr().out
    assert dgi.recipes.read_recipe("ppi-auto").published_for == "GraphMAE"
