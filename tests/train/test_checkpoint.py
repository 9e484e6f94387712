import contextlib
import errno
import os
import subprocess
import sys
import time

import pytest
import torch

import dgi
from dgi import DGI, DGIError, Graph
from dgi.storage.model_file import read_model
from dgi.train import checkpoint, loop, validation

MODELS = {
    "auto": {"batch_size": 16, "max_steps": 12},
    "transductive": {"patience": 3, "learning_rate": 0.3, "max_steps": 40},
    "sampled": {"batch_size": 16, "steps": 12},
    "multigraph": {"steps": 12},
    "infograph": {"batch_size": 2, "steps": 12},
}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS", 0)
    return tmp_path / "run.checkpoint"


def same_weights(one, other):
    torch.testing.assert_close(one.model_.state_dict(), other.model_.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("preset", MODELS)
def test_a_run_broken_at_every_other_step_ends_with_the_same_weights(preset, path, monkeypatch):
    data = [dgi.datasets.planted_graph(20, 50, 4, seed).graph for seed in range(5)]
    data = data if "graph" in preset else data[0]
    model = DGI(preset, dim=8, device="cpu", **MODELS[preset])
    unbroken = DGI(preset, dim=8, device="cpu", **MODELS[preset]).fit(data)
    step, calls = loop._Run.step, []

    def interrupted(run, loss):
        step(run, loss)
        calls.append(loss)
        if len(calls) % 3 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop._Run, "step", interrupted)
    while not hasattr(model, "model_"):
        with contextlib.suppress(KeyboardInterrupt):
            model.fit(data, checkpoint=path, resume=True)
    assert len(calls) > len(model.losses_)
    assert model.losses_ == unbroken.losses_
    same_weights(model, unbroken)
    same_weights(model.fit(data, checkpoint=path, resume=True), unbroken)  # from the last step


def test_a_killed_process_resumes(path):
    script = f"""
import dgi, dgi.train.checkpoint
dgi.train.checkpoint.SECONDS = 0
graph = dgi.datasets.planted_graph(60, 150, 12).graph
dgi.DGI(dim=8, steps=300, batch_size=16, device="cpu").fit(graph, checkpoint={str(path)!r})
"""
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        while not path.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode != 0
    assert len(read_model(path)[1]["losses"]) < 300
    graph, options = dgi.datasets.planted_graph(60, 150, 12).graph, {"dim": 8, "steps": 300}
    resumed, unbroken = (DGI(batch_size=16, device="cpu", **options) for _ in range(2))
    same_weights(resumed.fit(graph, checkpoint=path, resume=True), unbroken.fit(graph))


def test_a_full_disk_leaves_the_last_checkpoint(graph, path, monkeypatch):
    def fsync(descriptor):
        if path.exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=r"No space.*run\.checkpoint"):
        DGI(dim=8, steps=5).fit(graph, checkpoint=path)
    assert list(path.parent.iterdir()) == [path]
    assert len(read_model(path)[1]["losses"]) == 1


def test_only_the_same_run_may_use_the_file(graph, path):
    DGI(dim=8, steps=2).fit(graph, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(DGIError, match="add --resume"):
        DGI(dim=8, steps=2).fit(graph, checkpoint=path)
    with pytest.raises(DGIError, match="differs in 'seed'"):
        DGI(dim=8, steps=2, seed=1).fit(graph, checkpoint=path, resume=True)
    with pytest.raises(DGIError, match="differs in 'graph'"):
        DGI(dim=8, steps=2).fit(
            Graph(graph.adjacency, -graph.features), checkpoint=path, resume=True
        )
    with pytest.raises(DGIError, match="a checkpoint, not a model"):
        dgi.load(path)
    assert path.read_bytes() == before
    path.write_bytes(before[:-1])
    with pytest.raises(DGIError, match="cut off"):
        DGI(dim=8, steps=2).fit(graph, checkpoint=path, resume=True)


@pytest.mark.parametrize("aucs", [(0.5, 0.6), (0.6, 0.5)], ids=["kept", "undone"])
def test_a_resumed_run_is_judged_and_undone_as_an_unbroken_one(aucs, path, monkeypatch):
    graph = dgi.datasets.planted_graph(nodes=1500, edges=3000, features=16).graph
    verdicts, measured, measure = iter(aucs * 2), [], validation._auc

    def auc(*arguments):
        measured.append(measure(*arguments))
        return next(verdicts)

    monkeypatch.setattr(validation, "_auc", auc)
    unbroken, resumed = (
        DGI(dim=64, max_steps=3, device="cpu").fit(graph, checkpoint=path, resume=True)
        for _ in range(2)
    )
    assert measured[:2] == measured[2:]
    same_weights(resumed, unbroken)
