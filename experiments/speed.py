"""Seconds for a 300-step fit of the paper's model at width 512, against PyG, in a warm process."""

import argparse
import warnings
from statistics import median
from time import perf_counter

import dgi
from common import GRAPHS, header, load_data, machine, row
from pyg_dgi import Peer

STEPS = 300


def ours(data, steps, device, cuda_graph=None):
    start = perf_counter()
    model = dgi.DGI("transductive", steps=steps, device=device, cuda_graph=cuda_graph)
    model.fit(data)
    return perf_counter() - start


def theirs(data, steps, tuned, device):
    """Set-up and the first step, which fills PyG's cache, count once; other steps are scaled."""
    start = perf_counter()
    peer = Peer(data, tuned, device)
    peer.train(1)
    ready = perf_counter()
    peer.train(steps - 1)
    return ready - start + (perf_counter() - ready) * (STEPS - 1) / (steps - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=GRAPHS[:-1], help=" ".join(GRAPHS))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    small = load_data("Cora")
    ours(small, 10, options.device)
    for tuned in (False, True):
        theirs(small, 3, tuned, options.device)

    print(machine(options.device))
    header("Graph", "dgi (s)", "PyG (s)", "Ratio", "Tuned PyG (s)", "Ratio")
    for name in options.graphs:
        data, steps = load_data(name), STEPS if name == "Cora" else 20
        own, peers = [ours(data, STEPS, options.device)], []
        for tuned in (False, True):
            peers.append(theirs(data, steps, tuned, options.device))
            if name != "generated":  # a fit of seconds needs repeats; one of minutes does not
                own.append(ours(data, STEPS, options.device))
        seconds = median(own)
        cells = [cell for peer in peers for cell in (f"{peer:.1f}", f"{peer / seconds:.1f}")]
        row(name, f"{seconds:.2f}", *cells)


if __name__ == "__main__":
    main()
