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


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    from transformers import BertConfig, BertModel, BertTokenizerFast

    tmp_path = tmp_path_factory.mktemp("text")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "fox", "dog"]
    BertTokenizerFast(vocab={word: at for at, word in enumerate(words)}).save_pretrained(tmp_path)
    config = BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8
    )
    BertModel(config).save_pretrained(tmp_path)
    return str(tmp_path)


@pytest.fixture(scope="session")
def image_model(tmp_path_factory):
    """A classifier's checkpoint, which has no pooler."""
    from transformers import ViTConfig, ViTForImageClassification

    folder = tmp_path_factory.mktemp("image")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "image_size": 8, "patch_size": 4}
    config = ViTConfig(num_hidden_layers=1, num_attention_heads=1, initializer_range=0.2, **sizes)
    torch.manual_seed(0)
    ViTForImageClassification(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": 8}'
    )
    return str(folder)


@pytest.fixture
def pictures(tmp_path):
    """A folder with a folder of four images for each of three colours."""
    from PIL import Image

    random = np.random.default_rng(0)
    for channel, name in enumerate(["red", "green", "blue"]):
        (folder := tmp_path / "pictures" / name).mkdir(parents=True)
        for number in range(4):
            pixels = random.integers(50, size=(8, 8, 3)) + 200 * np.eye(3)[channel]
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
    return folder.parent
