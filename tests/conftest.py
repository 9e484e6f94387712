import os
from pathlib import Path

import hypothesis
import numpy as np
import pytest
import torch

import dgi
from dgi.datasets import files

hypothesis.settings.register_profile(
    "quick", derandomize=True, max_examples=30, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(autouse=True)
def _repeatable():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    return request.param


@pytest.fixture
def graph():
    return dgi.datasets.planted_graph(nodes=60, edges=150, features=12).graph


@pytest.fixture
def weighted_graph(graph):
    adjacency = graph.adjacency.copy()
    adjacency.data = np.random.default_rng(0).uniform(0.5, 3, adjacency.nnz)
    return dgi.Graph(adjacency, graph.features)


@pytest.fixture
def real_data(monkeypatch, tmp_path):
    """The folder DGI_DATA. A file that is missing from it fails the test, and is not downloaded."""
    if not os.environ.get("DGI_DATA"):
        pytest.skip("set DGI_DATA to a folder of raw data sets to run the tests on real data")
    monkeypatch.setattr(files.platformdirs, "user_cache_path", lambda *_, **__: tmp_path)
    monkeypatch.setattr(files, "_download", lambda url, *_: pytest.fail(f"DGI_DATA lacks {url}"))
    return Path(os.environ["DGI_DATA"])


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.fixture
def assert_same():
    """Two results agree in value, and in their gradients with respect to `leaves`."""

    def assert_same(actual, expected, leaves, tolerance=1e-4):
        options = {"rtol": tolerance, "atol": tolerance, "check_dtype": False}
        torch.testing.assert_close(actual, expected, **options)
        direction = torch.randn_like(actual)
        ours, theirs = (
            torch.autograd.grad((result * direction).sum(), leaves, materialize_grads=True)
            for result in (actual, expected)
        )
        torch.testing.assert_close(ours, theirs, **options)

    return assert_same
