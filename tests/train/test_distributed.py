"""Two gloo processes on the loopback address."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

import dgi

EXAMPLE = Path(__file__).parents[2] / "datasets" / "example"
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
if sys.platform == "linux":
    ENVIRONMENT["GLOO_SOCKET_IFNAME"] = "lo"

PRELUDE = """
import os, torch, dgi
from dgi.graph.device import batches
from dgi.graph.device import sweep
from dgi.train import checkpoint
from dgi.train import loop
rank, sweep.CHUNK_EDGES, checkpoint.SECONDS = int(os.environ["RANK"]), 40, 0
graphs = [dgi.datasets.planted_graph(30, 70, 4, seed).graph for seed in range(4)]
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def two_workers(script, folder):
    """Without torchrun, which would itself end a job whose worker died."""
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", PRELUDE + script],
            cwd=folder,
            env=ENVIRONMENT | meeting | {"RANK": rank},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        return [(worker.communicate(timeout=120)[1], worker.returncode) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()


def test_workers_share_batches_agree_and_survive_a_death_by_resuming(tmp_path):
    dying = """
step = loop._Run.step
loop._Run.step = lambda run, loss: os._exit(9) if rank and len(run.losses) == 3 else step(run, loss)
dgi.DGI("sampled", dim=8, steps=6, batch_size=5, distributed=True).fit(graphs[0], checkpoint="run")
"""
    (message, status), (_, killed) = two_workers(dying, tmp_path)
    assert (status, killed) == (1, 9)
    assert "lost another worker" in message

    working = """
chosen, seen, results = batches.Batches.chosen, [], {}
batches.Batches.chosen = lambda *arguments: seen.append(chosen(*arguments)) or seen[-1]
for name, size in [("auto", 5), ("infograph", 2), ("sampled", 5)]:
    data = graphs if name == "infograph" else graphs[0]
    seen.clear()
    model = dgi.DGI(name, dim=8, steps=6, batch_size=size, distributed=True).fit(data)
    model.save(name)
    model.export(data, f"{name}.npz")
    results[name] = model.model_.state_dict()
results["first pass"] = [node for batch in seen[:3] for node in batch.tolist()]
results["resumed"] = model.fit(graphs[0], checkpoint="run", resume=True).model_.state_dict()
torch.save(results, f"{rank}.pt")
"""
    assert [status for _, status in two_workers(working, tmp_path)] == [0, 0]
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in "01")
    assert sorted(first.pop("first pass") + second.pop("first pass")) == list(range(30))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    torch.testing.assert_close(first["resumed"], first["sampled"], atol=0, rtol=0)
    graphs = [dgi.datasets.planted_graph(30, 70, 4, seed).graph for seed in range(4)]
    for name, data in [("auto", graphs[0]), ("infograph", graphs), ("sampled", graphs[0])]:
        alone, shared = dgi.load(tmp_path / name).embed(data), np.load(tmp_path / f"{name}.npz")
        assert shared["ids"].tolist() == alone.ids
        np.testing.assert_allclose(shared["embeddings"], alone.vectors, atol=1e-4)


def test_torchrun_embeds_every_node_once(tmp_path):
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 --master-port {free_port()}".split()
    embed = ["-m", "dgi", "embed", EXAMPLE / "edges.csv", "--nodes", EXAMPLE / "nodes.csv"]
    command = [sys.executable, *torchrun, *embed, "-o", "out.parquet", "--batch-size", "8"]
    done = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count(b"wrote 24 vectors") == 1
    ids = dgi.read_graph(EXAMPLE / "edges.csv", EXAMPLE / "nodes.csv").ids
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == ids


def test_distributed_needs_a_launcher(monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    with pytest.raises(dgi.DGIError, match="torchrun"):
        dgi.DGI(distributed=True)
