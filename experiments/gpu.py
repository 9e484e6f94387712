"""What to run first on a GPU: the CUDA tests, scores beside the CPU's, and times beside PyG.

It needs no data and no network, and takes under ten minutes. `--device cpu --scale 0.02` tries it.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
import scipy.sparse as sp
import torch

import dgi
import reddit
import speed
from common import as_data, header, machine, row
from dgi.evaluate import logistic_probe
from pyg_dgi import Peer

_LEAST_SCALE = 0.002  # of Reddit's shape, which leaves more nodes than one batch has
ROOT = Path(__file__).parents[1]


def timed(call, *arguments):
    """The seconds of a call that ends with its result on the host, and so waits for the GPU."""
    start = perf_counter()
    call(*arguments)
    return perf_counter() - start


def like_cora(scale):
    """A planted graph with Cora's numbers of nodes, edges and words, and as few words a node."""
    data = dgi.datasets.planted_graph(
        max(int(2708 * scale), 200), max(int(5278 * scale), 400), 1433
    )
    words = data.graph.features > np.quantile(data.graph.features, 1 - 0.0127)
    return data, dgi.Graph(data.graph.adjacency, sp.csr_array(words))


def tests(_):
    command = [sys.executable, "-m", "pytest", "-q", "-k", "cuda"]
    if subprocess.run(command, cwd=ROOT, check=False).returncode:
        print("THE CUDA TESTS FAILED", flush=True)
        return False
    return True


def scores(options):
    data, graph = like_cora(options.scale)
    steps = max(int(100 * options.scale), 2)
    bare = dgi.Graph(graph.adjacency)
    models = {
        "auto": (dgi.DGI(), graph),
        "auto, edges only": (dgi.DGI(), bare),
        "transductive": (dgi.DGI("transductive", steps=steps), graph),
        "sampled": (dgi.DGI("sampled", dim=64, steps=steps // 2), graph),
        "CPC": (dgi.CPC(steps=steps // 2), graph),
        "DeepWalk": (dgi.SkipGram(steps=steps), bare),
    }
    header("Test accuracy, seed 0", "cpu", options.device)
    for name, (model, source) in models.items():
        fits = (model.clone(device=device, progress=False) for device in ("cpu", options.device))
        probes = (logistic_probe(m.fit_transform(source), data.labels, data.split()) for m in fits)
        row(name, *(f"{probe.test:.1f}" for probe in probes))


def small(options):
    data = as_data(like_cora(options.scale)[1])
    device = options.device
    steps = max(int(speed.STEPS * options.scale), 3)
    speed.ours(data, 3, device, False)
    speed.theirs(data, 3, False, device)
    peer_fit = speed.theirs(data, steps, False, device) * steps / speed.STEPS
    header("Cora's shape", "dgi (s)", "PyG (s)", "Ratio")
    for recorded in (False, True) if device != "cpu" else (False,):
        own = speed.ours(data, steps, device, recorded)
        row(f"Fit, cuda_graph={recorded}", f"{own:.3f}", f"{peer_fit:.3f}", f"{peer_fit / own:.1f}")

    model = dgi.DGI("transductive", steps=1, device=device).fit(data)
    encoder = Peer(data, device=device).model.encoder

    @torch.no_grad()
    def peer_transform():
        return encoder(data.x.to(device), data.edge_index.to(device)).cpu()

    own = min(timed(model.transform, data) for _ in range(3))
    peer = min(timed(peer_transform) for _ in range(3))
    row("Embed", f"{own:.4f}", f"{peer:.4f}", f"{peer / own:.1f}")


def large(options):
    with tempfile.TemporaryDirectory() as holder:
        reddit.generate(Path(holder, "graph"), max(options.scale**2, _LEAST_SCALE))
        mapped = dgi.read_graph(Path(holder, "graph"))
        graph = dgi.Graph(mapped.adjacency, np.array(mapped.features))
        del mapped
    print(graph)
    reddit.speed(graph, options.device)
    header("Reddit's shape", "Fit (s)", "Embed all (s)")
    for model in (dgi.DGI(), dgi.DGI("sampled", steps=max(int(100 * options.scale), 2))):
        model.set_params(device=options.device, progress=False)
        row(model, f"{timed(model.fit, graph):.1f}", f"{timed(model.transform, graph):.1f}")


def main():
    parts = {part.__name__: part for part in (tests, scores, small, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=" ".join(parts))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    dgi.DGI(device=options.device)  # refuses a device that is not there
    logging.disable()
    warnings.simplefilter("ignore")
    print(machine(options.device))
    results = [parts[name](options) for name in options.parts]
    sys.exit(False in results)


if __name__ == "__main__":
    main()
