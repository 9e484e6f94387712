import logging

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

import dgi
from dgi import DGIError
from dgi.train import checkpoint as checkpoints

SMALL = {"dim": 8, "latent_dim": 6, "horizon": 2, "steps": 3}


@pytest.fixture
def series():
    random = np.random.default_rng(0)
    return {f"s{n}": random.normal(size=(length, 3)) for n, length in enumerate([9, 4, 9, 1, 70])}


def test_it_learns_frequencies_that_no_mean_shows(device):
    random = np.random.default_rng(0)
    labels = np.arange(120) % 3
    waves = np.sin(np.outer(0.3 + 0.3 * labels, np.arange(48)) + random.uniform(0, 7, (120, 1)))
    waves += random.normal(0, 0.2, waves.shape)
    split, scores = dgi.evaluate.random_splits(120, [20, 20, 80], 1)[0], []
    for steps in (0, 150):
        z = dgi.CPC(dim=32, latent_dim=16, batch_size=8, steps=steps, device=device).fit_transform(
            waves
        )
        scores.append(dgi.evaluate.logistic_probe(z - z.mean(0), labels, split).test)
    assert scores[0] < 90 < scores[1]


@pytest.mark.parametrize(("representation", "dim"), [("c", 8), ("z", 6)])
def test_a_sequences_vector_is_the_mean_of_its_own_steps(series, representation, dim, device):
    model = dgi.CPC(device=device, **SMALL).fit(series)
    pooled = model.embed(series, representation=representation)
    assert (pooled.ids, pooled.vectors.shape) == ([*series], (5, dim))
    steps = model.embed(series, level="step", representation=representation)
    for (name, values), vector in zip(series.items(), pooled.vectors, strict=True):
        own = steps.select(f"{name}:{t}" for t in range(len(values))).vectors
        assert_allclose(own.mean(0), vector, atol=1e-5)
        alone = model.embed([values[:3]], level="step", representation=representation)
        assert_allclose(alone.vectors, own[:3], atol=1e-5)
    some = model.embed(series, ["s2", "s0"], representation=representation)
    assert_allclose(some.vectors, pooled.vectors[[2, 0]], atol=1e-5)


@pytest.mark.parametrize("encoder", ["multiscale", "gcn"])
@pytest.mark.parametrize("representation", "zc")
def test_a_nodes_vector_is_the_same_alone_and_after_loading(
    graph, encoder, representation, tmp_path, device
):
    model = dgi.CPC(encoder=encoder, device=device, **SMALL).fit(graph)
    model.save(tmp_path / "model")
    some = dgi.load(tmp_path / "model").embed(graph, ["7", "3"], representation=representation)
    whole = model.transform(graph, representation=representation)
    assert_allclose(some.vectors, whole[[7, 3]], atol=1e-4)


@pytest.mark.parametrize(
    "settings", [{}, {"encoder": "waveform", "context": "lstm", "negatives": "sequence"}]
)
def test_audio_repeats_and_survives_saving(settings, tmp_path):
    clips = dgi.Sequences(np.random.default_rng(0).normal(size=(3, 900)), rate=8000)
    (model := dgi.CPC(**SMALL, **settings).fit(clips)).save(tmp_path / "model")
    assert model.settings.preset == "audio"
    assert_allclose(
        dgi.load(tmp_path / "model").transform(clips), model.clone().fit_transform(clips)
    )


class Halving(nn.Conv1d):
    def forward(self, batch):
        return super().forward(batch.transpose(1, 2)).transpose(1, 2)


def test_own_modules_set_the_widths_and_the_steps(series, tmp_path):
    del series["s3"]
    parts = {"encoder": Halving(3, 5, 2, 2), "context": nn.RNN(5, 7)}
    (model := dgi.CPC(horizon=2, steps=2, **parts).fit(series)).save(tmp_path / "model")
    steps = dgi.load(tmp_path / "model", **parts).embed(series, ["s1"], "step")
    assert steps.ids == ["s1:0", "s1:1"]
    assert_allclose(steps.vectors.mean(0), model.transform(series)[1], atol=1e-6)
    with pytest.raises(DGIError, match="has your own encoder"):
        dgi.load(tmp_path / "model")
    with pytest.raises(DGIError, match="cannot read 'tiny'"):
        model.transform({"tiny": np.ones((1, 3))})


def test_an_embedding_layer_gets_tokens_unscaled():
    model = dgi.CPC(encoder=nn.Embedding(5, 4), horizon=1, steps=2).fit([[0, 1, 4], [2, 3]])
    latents = model.embed([[4, 2]], level="step", representation="z").vectors
    assert_allclose(latents, model.model_.encoder.weight[[4, 2]].detach())


def test_short_sequences_are_named(series, caplog):
    with caplog.at_level(logging.WARNING):
        dgi.CPC(**SMALL | {"horizon": 4}).fit(series)
    assert "'s1', 's3'" in caplog.text


def test_a_resumed_run_equals_an_unbroken_one(series, tmp_path, monkeypatch):
    model, path, save = (
        dgi.CPC(**SMALL | {"steps": 6}),
        tmp_path / "run",
        checkpoints.Checkpoint.save,
    )
    expected = model.clone().fit_transform(series)

    def interrupted(self, state):
        save(self, state)
        if len(state["losses"]) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SECONDS", 0)
    monkeypatch.setattr(checkpoints.Checkpoint, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(series, checkpoint=path)
    with pytest.raises(DGIError, match="differs in 'data'"):
        model.fit([series["s0"]], checkpoint=path, resume=True)
    assert (model.fit(series, checkpoint=path, resume=True).transform(series) == expected).all()


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ({}, {"s1": [[0, 1, 2], [3, np.nan, 5]]}, "'s1' has nan at step 1"),
        ({}, {"s1": np.zeros((0, 3))}, "'s1' is empty"),
        ({}, {"s1": np.zeros((3, 4))}, r"'s1' has steps of shape \[4\], not \[3\]"),
        ({}, {"s1": ["a", "b"]}, "'s1' must hold numbers"),
        ({"horizon": 70}, {}, "'s4', has 70 steps"),
        ({"encoder": "gcn"}, {}, "unknown encoder 'gcn'"),
        ({"encoder": nn.BatchNorm1d(3)}, {}, "would leak the future"),
        ({"encoder": nn.Flatten()}, {}, r"must return \[batch, steps, width\]"),
        ({"context": nn.GRU(6, 4, bidirectional=True)}, {}, "sees later steps"),
        ({"context": nn.TransformerEncoderLayer(6, 1, 4, batch_first=True)}, {}, "causal mask"),
        ({"max_steps": 2}, {}, "only DGI stops early"),
        ({"window": 2}, {}, "above the horizon"),
        ({"horizn": 2}, {}, "did you mean 'horizon'"),
    ],
)
def test_bad_input_is_named(series, settings, changes, message):
    with pytest.raises(DGIError, match=message):
        dgi.CPC(**SMALL | settings).fit(series | changes)


def test_a_model_takes_only_its_own_kind_of_input(series, graph):
    model = dgi.CPC(**SMALL).fit(series)
    for other, message in [
        (graph, "not to a graph"),
        (dgi.Sequences([torch.ones(9)], rate=8000), "not audio"),
    ]:
        with pytest.raises(DGIError, match=message):
            model.transform(other)


def test_tables_are_read_as_at_fit():
    frame = pd.DataFrame({"unit": [1, 2] * 5, "tick": range(10), "x": range(10), "y": [3, 1] * 5})
    read = dgi.read_sequences(frame, id_column="unit", time_column="tick")
    model, later = dgi.CPC(**SMALL).fit(read), frame.iloc[::-1, ::-1].assign(note="new")
    assert_allclose(model.embed(later, [1, 2]).vectors, model.transform(read))
    assert_allclose(model.transform([later[later.unit == 1]]), model.transform(read)[:1], atol=1e-6)
