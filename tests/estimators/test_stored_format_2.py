"""Files of format 2 give the same results in every later release."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dgi

STORED = Path(__file__).with_name("stored")
FOLDER = STORED.parents[1] / "io" / "stored-format-2"
PEOPLE = [f"p{n}" for n in range(24)]
FRIENDS = {
    "source": PEOPLE * 2,
    "target": [PEOPLE[(n + k) % 24] for k in (1, 3) for n in range(24)],
}
NEWCOMER = {"source": [*FRIENDS["source"], "new"], "target": [*FRIENDS["target"], "p3"]}
ORDERS = {
    "buyer_id": [n % 12 for n in range(60)],
    "item_id": [n * n % 13 for n in range(60)],
    "kind": ["bought", "saw", "saw"] * 20,
    "amount": [1.5**n % 97 for n in range(60)],
    "date": [f"2026-{n // 10 + 1:02}-{n % 10 + 1:02}" for n in range(60)],
}
BUYERS = {"buyer_id": [*range(12)], "age": [20 + n * 7 % 31 for n in range(12)]}
TYPED = {"typed": True, "relation_column": "kind"}

INPUTS = {
    "friends": lambda: dgi.read_graph(FRIENDS),
    "newcomer": lambda: dgi.read_graph(NEWCOMER),
    "orders": lambda: dgi.read_graph(ORDERS, BUYERS, **TYPED),
    "folder": lambda: dgi.read_graph(FOLDER),
}
# Each stored model, with the input that it embeds.
MODELS = {
    "positions": "newcomer",
    "positions-paper": "newcomer",
    "typed": "orders",
    "multiplex": "orders",
    "cpc-walks": "newcomer",
}
# Each stored checkpoint is from the fifth step of this fit to this input.
RUNS = {
    "positions": (lambda: dgi.DGI(dim=16, max_steps=9, device="cpu"), "friends"),
    "typed": (lambda: dgi.DGI(dim=16, steps=9, device="cpu"), "orders"),
}


def expected(name):
    with np.load(STORED / "format-2-vectors.npz") as arrays:
        return arrays[name]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_vectors(name):
    model = dgi.load(STORED / f"format-2-{name}.safetensors")
    assert_allclose(model.transform(INPUTS[MODELS[name]]()), expected(name), atol=1e-4)


def test_a_link_predictor_gives_its_scores_also_on_a_later_graph():
    model = dgi.load(STORED / "format-2-links.safetensors")
    assert_allclose(model.top(3).score, expected("links"), atol=1e-3)
    later = model.on(INPUTS["newcomer"]()).top(3, ["new"])
    assert_allclose(later.score, expected("links of the newcomer"), atol=0.05)


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_resumes_as_the_run_that_it_was(name, tmp_path):
    make, input_name = RUNS[name]
    graph = INPUTS[input_name]()
    path = tmp_path / "run.checkpoint"
    path.write_bytes(gzip.decompress((STORED / f"format-2-{name}.checkpoint.gz").read_bytes()))
    model = make().fit(graph, checkpoint=path, resume=True)
    assert_allclose(model.losses_, expected(f"{name} losses"), atol=1e-3)
    # By inner products, since rounding may turn or flip a principal axis.
    vectors, stored = model.transform(graph), expected(f"{name} resumed")
    assert_allclose(vectors @ vectors.T, stored @ stored.T, atol=0.02)


def test_a_typed_folder_opens_whole():
    folder, read = INPUTS["folder"](), INPUTS["orders"]()
    assert (list(folder.ids), folder.relations) == (read.ids, read.relations)
    model = dgi.load(STORED / "format-2-typed.safetensors")
    assert_allclose(model.transform(folder), expected("typed"), atol=1e-4)
