import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import dgi
from dgi.cli import main

DATASETS = Path(__file__).parents[2] / "datasets"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    for name in ("example", "shop"):
        shutil.copytree(DATASETS / name, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found = main(shlex.split(line))
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run


def test_links_are_listed_scored_saved_and_exported(run, write):
    vectors = "--source-vectors s.npz --target-vectors t.parquet"
    printed = run(f"links orders.csv -k 3 -o top.csv --save m --holdout-edges 0.2 {vectors}")
    for words in ("recall@3", "NDCG@3", "AUC", "popularity", "paths of three edges"):
        assert words in printed
    top = pd.read_csv("top.csv")
    orders = pd.read_csv("orders.csv").astype(str)
    had = {
        *zip("customer_id:" + orders.customer_id, "product_id:" + orders.product_id, strict=True)
    }
    assert had.isdisjoint(zip(top.source, top.target, strict=True))
    assert len(dgi.read_embeddings("t.parquet")) == orders.product_id.nunique()

    run("links --load m --pairs top.csv -o scores.parquet")
    assert_allclose(pd.read_parquet("scores.parquet").score, top.score, atol=1e-3)
    write("ids.txt", "14\n")
    run("links orders.csv --load m --only ids.txt -k 3 -o some.tsv")
    some = pd.read_csv("some.tsv", sep="\t")
    assert some.target.tolist() == top.target[top.source == "customer_id:14"].tolist()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("links orders.csv", "with -o"),
        ("links orders.csv -o top.json", "must end in"),
        ("links orders.csv -o orders.csv", "also reads"),
        ("links orders.csv -o top.csv --by-time", "needs --holdout-edges"),
        ("links edges.csv -o top.csv --holdout-edges 0.2 --by-time", "--time-column"),
        ("links edges.csv -o top.csv --pairs orders.csv", "has no node"),
        ("outliers missing.csv -o odd.csv", "missing.csv"),
    ],
)
def test_bad_input_gets_one_line(run, line, words):
    last = run(line, 1).splitlines()[-1]
    assert last.startswith("error:")
    assert words in last
    assert "unexpected" not in last


def test_users_text_stays_text(run, write):
    ids = ["=1+1", "b\x1b[2J", "c", "d"]
    dgi.Embeddings(ids, np.float32([[1, 0], [1, 0.1], [0, 1], [0.1, 1]])).save("v.parquet")
    write("labels.csv", "id,label\n=1+1,@SUM(1)\nc,plain\n")
    run("classify v.parquet --labels labels.csv -o out.csv")
    assert pd.read_csv("out.csv").iloc[0].tolist() == ["'=1+1", "'@SUM(1)", 1]
    assert "\x1b" not in run("cluster v.parquet -k 2 -o out.npz")
    with np.load("out.npz") as arrays:
        assert arrays["id"].tolist() == ids
        assert arrays["cluster"][0] == arrays["cluster"][1] != arrays["cluster"][2]


def test_unit_vectors_and_a_search_for_several_ids_in_one_type(run):
    run("embed orders.csv -o v.parquet --unit --dim 32")
    vectors = dgi.read_embeddings("v.parquet")
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    line = "similar v.parquet customer_id:14 product_id:1 --node-type product_id -k 99"
    found = json.loads(run(f"{line} --json"))
    products = vectors.of_type("product_id")
    expected = sorted(products, key=lambda name: -vectors[name] @ vectors["customer_id:14"])
    assert list(found["customer_id:14"]) == expected
    assert len(found["product_id:1"]) == len(products) - 1
    run(f"{line} -o near.csv")
    assert len(pd.read_csv("near.csv")) == 2 * len(products) - 1
    assert "no id starts with" in run("similar v.parquet product_id:1 --node-type x", 1)


def test_two_sides_with_ids_of_their_own_are_not_recommended_within_a_side(run):
    orders = pd.read_csv("orders.csv", dtype=str)
    orders["customer_id"] = "C" + orders.customer_id
    orders["product_id"] = "P" + orders.product_id
    orders.to_csv("lettered.csv", index=False)
    run("links lettered.csv -k 3 -o top.csv")
    top = pd.read_csv("top.csv")
    assert {*top.source} == {*("customer_id:" + orders.customer_id)}
    assert top.target.str.startswith("product_id:P").all()
    with pytest.raises(dgi.DGIError, match="bipartite=True"):
        dgi.LinkPredictor().fit(dgi.read_graph("lettered.csv"))
    run("links lettered.csv -k 3 -o top.csv --no-bipartite")
    assert {*pd.read_csv("top.csv").source} == {*orders.customer_id, *orders.product_id}


@pytest.mark.parametrize("command", ["classify v.csv -o out.csv", "evaluate v.csv"])
def test_vectors_that_record_no_features_get_a_warning_with_no_label_flag(command, run, capsys):
    ids = [*map(str, range(40))]
    dgi.Embeddings(ids, np.random.default_rng(0).standard_normal((40, 4), "f")).save("v.csv")
    pd.DataFrame({"id": ids, "team": ["a", "b"] * 20}).to_csv("known.csv", index=False)
    assert main([*command.split(), "--labels", "known.csv"]) == 0
    assert "does not say which columns were features" in capsys.readouterr().err


def test_a_graph_file_with_two_sides_keeps_its_ids(run, write):
    write("pairs.sif", "a likes x\nb likes x\nb likes y\n")
    run("links pairs.sif -k 1 -o top.csv")
    assert {*pd.read_csv("top.csv").source} == {*"abxy"}
