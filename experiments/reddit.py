"""Sampled training and exact inference on a generated graph of Reddit's shape."""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import torch

import dgi
from common import header, machine, row, watched
from dgi.datasets import Split
from dgi.evaluate import logistic_probe
from dgi.graph.device import Subgraphs
from dgi.io.graphs.folder_writer import write_folder

NODES, EDGES, FEATURES, CLASSES = 232_965, 57_300_000, 602, 41
WITHIN_CLASS, SIGNAL, TRAINING_SHARE = 0.75, 0.12, 0.66
PART = 1 << 22


def generate(folder, scale):
    """Classes are spread over the node numbers at random, so that no cache is flattered."""
    random, nodes, edges = np.random.default_rng(0), int(NODES * scale), int(EDGES * scale)
    number = random.permutation(nodes)
    labels = np.argsort(number) % CLASSES
    means = SIGNAL * random.standard_normal((CLASSES, FEATURES), np.float32)
    with write_folder(folder) as writer:
        for part in np.array_split(labels, 16):
            writer.add_features(
                means[part] + random.standard_normal((len(part), FEATURES), np.float32)
            )
        for start in range(0, edges, PART):
            sources, targets = random.integers(nodes, size=(2, size := min(PART, edges - start)))
            classmates = random.integers(nodes // CLASSES, size=size) * CLASSES + sources % CLASSES
            targets = np.where(random.random(size) < WITHIN_CLASS, classmates, targets)
            writer.add_edges(number[np.stack([sources, targets])])
        writer.finish(pa.array(np.arange(nodes)))
    return labels


def our_step(graph, encoder, device, steps=12):
    """Seconds for a step with its sampling: the median time from one batch to the next."""
    times, draw = [], Subgraphs.__call__
    with patch.object(Subgraphs, "__call__", lambda *a: times.append(perf_counter()) or draw(*a)):
        model = dgi.DGI("sampled", encoder=encoder, steps=steps, device=device).fit(graph)
    return median(np.diff(times)[1:]), sum(p.numel() for p in model.model_.parameters())


def pyg_step(graph, device, steps):
    """The model of PyG's inductive example, on one subgraph that is already sampled."""
    from torch_geometric.nn import DeepGraphInfomax, SAGEConv, Sequential

    # As NeighborLoader does, draw only for the nodes that are new at each hop.
    sample, edges = (
        Subgraphs(dgi.DGI("sampled", steps=0, device="cpu").fit_graph(graph), 256, [10, 10, 25])(0),
        [],
    )
    hops = sample.adjacency.drawn[::-1]
    for hop, old in zip(hops, [0, *(hop.shape[0] for hop in hops)], strict=False):
        rows = hop.columns.view(hop.shape[0], -1)[old:].long()
        edges.append(torch.stack([rows[:, 1:], rows[:, :1].expand_as(rows[:, 1:])]).flatten(1))
    x, edges = sample.x.to(device), torch.cat(edges, 1).to(device)
    layers = []
    for inputs in (FEATURES, 512, 512):
        layers += [(SAGEConv(inputs, 512), "x, edges -> x"), torch.nn.PReLU(512)]
    model = DeepGraphInfomax(
        512,
        Sequential("x, edges", [*layers, lambda x: x[:256]]),
        lambda patches, *_: patches.mean(0).sigmoid(),
        lambda x, edges: (x[torch.randperm(len(x), device=x.device)], edges),
    ).to(device)
    optimiser, times = torch.optim.Adam(model.parameters(), 1e-4), []
    for _ in range(steps):
        start = perf_counter()
        optimiser.zero_grad()
        (loss := model.loss(*model(x, edges))).backward()
        optimiser.step()
        loss.item()
        times.append(perf_counter() - start)
    return min(times), sum(p.numel() for p in model.parameters())


def speed(graph, device):
    own = {name: our_step(graph, name, device) for name in ("sage", "skip")}
    peer, count = pyg_step(graph, device, 2 if device == "cpu" else 20)
    header("Model", "Parameters", "Step (s)", "Ratio")
    row("PyG's example", f"{count:,}", f"{peer:.4f}", 1)
    for name, (seconds, count) in own.items():
        row(name, f"{count:,}", f"{seconds:.4f}", f"{peer / seconds:.1f}")


def recipe(graph, folder, labels, steps, device):
    """Fit without the last third of the nodes, embed all in a new process, and probe a sample."""
    seen = int(TRAINING_SHARE * graph.num_nodes)
    training = graph.subgraph(np.arange(seen))
    rows = np.r_[: (count := graph.num_nodes // 50), seen : seen + 2 * count]
    split = Split(*np.split(np.arange(3 * count), 3))

    def score(vectors):
        return f"{logistic_probe(vectors[rows], labels[rows], split).test:.1f}"

    header("Model", "Fit (s)", "Loss", "Embed all (s)", "Peak GB", "Anonymous GB", "Accuracy")
    row("raw features", *[""] * 5, score(graph.features))
    for preset, own_steps in (("sampled", 0), ("sampled", steps), ("auto", None)):
        start = perf_counter()
        model = dgi.DGI(preset, steps=own_steps, device=device).fit(training)
        fitting, losses = perf_counter() - start, model.losses_
        model.save(saved := folder.with_name("model"))
        output = folder.with_name("out.npz")
        embed = [folder, "--load", saved, "-o", output, "--device", device]
        seconds, peak, anonymous = watched([sys.executable, "-m", "dgi", "embed", *embed])
        row(
            f"{preset}, {len(losses)} steps",
            f"{fitting:.0f}",
            f"{losses[0]:.2f} to {np.mean(losses[-10:]):.2f}" if losses else "",
            *(f"{figure:.1f}" for figure in (seconds, peak, anonymous)),
            score(np.load(output)["embeddings"]),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=["speed", "recipe"])
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as holder:
        labels = generate(folder := Path(holder, "graph"), options.scale)
        mapped = dgi.read_graph(folder)
        graph = dgi.Graph(mapped.adjacency, np.array(mapped.features))
        del mapped
        print(machine(options.device), graph, sep="\n")
        if "recipe" in options.tables:
            recipe(graph, folder, labels, options.steps, options.device)
        if "speed" in options.tables:
            speed(graph, options.device)


if __name__ == "__main__":
    main()
