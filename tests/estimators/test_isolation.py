"""The library inside other programs: under torch's modes, in threads and in forks."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import dgi
from dgi import devices
from dgi.cli import main
from dgi.features import sentences
from dgi.nn import temporal
from tests.estimators.every_estimator import RUNS, SERIES


@contextmanager
def float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


MODES = [
    torch.inference_mode,
    torch.no_grad,
    lambda: torch.autocast("cpu"),
    lambda: torch.device("meta"),
    float64,
]


@pytest.mark.parametrize("name", RUNS)
def test_no_mode_of_torchs_changes_a_result(name):
    expected = RUNS[name]("cpu")
    for mode in MODES:
        with mode():
            assert_array_equal(RUNS[name]("cpu"), expected)


def test_fits_in_threads_are_equal_and_leave_the_random_state_alone():
    names = ["default", "transductive", "cpc on series"] * 2
    expected = [RUNS[name]("cpu") for name in names]
    state = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda name: RUNS[name]("cpu"), names))
    for result, alone in zip(results, expected, strict=True):
        assert_allclose(result, alone, atol=1e-5)
    assert torch.equal(torch.get_rng_state(), state)


FORKING = """
import multiprocessing, numpy, torch, dgi
torch.set_num_threads(2)
graph = dgi.datasets.planted_graph(2000, 9000, 64).graph
model = dgi.DGI(dim=128, steps=2, device="cpu").fit(graph)
expected = model.transform(graph)

def work(fits):
    return model.clone().fit_transform(graph) if fits else model.transform(graph)

with multiprocessing.get_context("fork").Pool(1) as pool:
    results = pool.map_async(work, [False, True]).get(200)
results += torch.utils.data.DataLoader(
    [False], None, num_workers=1, collate_fn=work, multiprocessing_context="fork", timeout=200
)
for vectors in results:
    numpy.testing.assert_allclose(vectors @ vectors[0], expected @ expected[0], atol=0.02)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_worker_embeds_and_fits():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=500)


def test_a_gpu_that_torch_has_no_kernels_for_is_passed_over(monkeypatch, caplog):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nand more")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    monkeypatch.setattr(devices, "_has_kernels", devices._has_kernels.__wrapped__)
    assert dgi.DGI().device.type == "cpu"
    assert "using the CPU, as torch cannot use the GPU: CUDA error: no kernel" in caplog.text


@pytest.mark.parametrize(
    ("error", "words"),
    [("CUDA out of memory.", "smaller --dim"), ("an illegal memory access", "illegal memory")],
)
def test_only_a_lack_of_memory_is_called_that(error, words, monkeypatch, capsys):
    def fail(*_):
        raise RuntimeError(error)

    monkeypatch.setattr(dgi.recipes, "read_recipe", fail)
    assert main(["run", "cora"]) == 1
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("context", ["gru", "lstm"])
def test_a_long_series_goes_in_chunks_that_carry_the_state(context, monkeypatch):
    model = dgi.CPC(dim=4, horizon=2, steps=1, context=context, device="cpu").fit(SERIES)
    whole = model.embed(SERIES, level="step").vectors
    lengths = []
    monkeypatch.setattr(temporal, "_MOST_RECURRENT_STEPS", 25)
    model.model_.context.module.register_forward_pre_hook(lambda _, x: lengths.append(len(x[0])))
    assert_allclose(model.embed(SERIES, level="step").vectors, whole, atol=1e-5)
    assert lengths == [25, 25, 10]


def test_the_text_model_runs_on_the_chosen_device(text_model, write, monkeypatch):
    asked = []
    load = sentences._encoder
    monkeypatch.setattr(
        sentences, "_encoder", lambda *given: asked.append(given[1]) or load(*given)
    )
    edges = write("e.csv", "s,t\na,b\nb,c\n")
    nodes = write("n.csv", "id,bio\na,red fox\nb,dog\nc,fox dog\n")
    flags = f"--type bio=text --text-model {text_model} --device cpu --dim 4"
    assert main(f"embed {edges} --nodes {nodes} -o {edges}.npz {flags}".split()) == 0
    dgi.DeViSE(text_model=text_model, steps=1, device="cpu").fit([[0], [1]], ["fox", "dog"])
    assert {*asked} == {"cpu"}
