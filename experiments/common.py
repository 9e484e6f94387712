"""What the benchmark scripts share."""

import os
import platform
import subprocess
import time
from importlib.metadata import version
from pathlib import Path
from statistics import fmean, pstdev

import torch

GRAPHS = ["Cora", "CiteSeer", "PubMed", "Photo", "generated"]
AUTO_GRAPHS = [
    *("cora", "citeseer", "pubmed", "photo", "physics", "facebook"),
    *("actor", "texas", "squirrel-filtered", "tolokers"),
]


def raw_folder(name):
    return Path(os.environ["DGI_DATA"], name, "raw")


def load_data(name):
    """A PyG `Data` with dense features, as PyG's own readers give it. Both sides start from it."""
    from torch_geometric.io import read_npz, read_planetoid_data

    if name == "Photo":
        return read_npz(str(raw_folder(name) / "amazon_electronics_photo.npz"))
    if name != "generated":
        return read_planetoid_data(str(raw_folder(name)), name)
    from dgi.datasets import planted_graph

    # 1.2 million edges, as PyG counts them.
    return as_data(planted_graph(nodes=170_000, edges=600_000, features=128).graph)


def as_data(graph):
    from torch_geometric.data import Data

    from dgi.graph import View

    view = View.of(graph)
    return Data(view.x, view.adjacency.edge_index)


def machine(device="cpu"):
    name, info = platform.processor(), Path("/proc/cpuinfo")
    if device != "cpu":
        name = torch.cuda.get_device_name(device)
    elif info.exists():
        rows = dict(map(str.strip, s.split(":", 1)) for s in info.read_text().splitlines() if s)
        name = f"{rows.get('model name')} (family {rows.get('cpu family')})"
    libraries = ", ".join(f"{p} {version(p)}" for p in ("torch", "torch-geometric", "numba"))
    return f"{name}, {torch.get_num_threads()} threads; {libraries}; float32 on every side"


def watched(command, folder=None, quiet=False):
    """A process's seconds, and its peak resident and anonymous gigabytes. It needs Linux."""
    start, peaks = time.perf_counter(), {"VmHWM": 0, "RssAnon": 0}
    output = subprocess.DEVNULL if quiet else None
    with subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                name, _, value = line.partition(":")
                if name in peaks:
                    peaks[name] = max(peaks[name], int(value.split()[0]) * 1024 / 1e9)
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, *peaks.values()


def mean_and_spread(values):
    values = list(values)
    return f"{fmean(values):.2f} ± {pstdev(values):.1f}"


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
