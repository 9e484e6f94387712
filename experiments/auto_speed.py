"""Seconds for a whole default fit, against 300 steps of PyG's DGI, in a warm process."""

import argparse
import warnings
from statistics import median
from time import perf_counter

import dgi
from common import AUTO_GRAPHS, as_data, header, machine, row
from speed import theirs


def ours(data):
    start = perf_counter()
    dgi.DGI(device="cpu").fit(data)
    return perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=[g for g in AUTO_GRAPHS if g != "texas"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    small = as_data(dgi.datasets.load("texas").graph)
    ours(small)
    theirs(small, 3, False, "cpu")

    print(machine())
    header("Graph", "auto (s)", "PyG (s)", "Ratio")
    for name in options.graphs:
        data = as_data(dgi.datasets.load(name).graph)
        before, peer, *after = ours(data), theirs(data, 4, False, "cpu"), ours(data), ours(data)
        seconds = median([before, *after])
        row(name, f"{seconds:.2f}", f"{peer:.0f}", f"{peer / seconds:.0f}")


if __name__ == "__main__":
    main()
