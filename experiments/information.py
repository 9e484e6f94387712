"""Mutual information on the Gaussian benchmark, and the cost of InfoNCE."""

import argparse
import logging
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import torch
from torch.nn.functional import cross_entropy

import dgi
from common import header, machine, row
from dgi import mi

DIM, ROWS, TRUTHS = 20, 50_000, (0, 2, 4, 6, 8, 10)
PAIRS = 8192


def gaussian(nats):
    random, rho = np.random.default_rng(0), np.sqrt(1 - np.exp(-2 * nats / DIM))
    x, noise = random.standard_normal((2, ROWS, DIM))
    return x, rho * x + np.sqrt(1 - rho**2) * noise


def estimate(bound, power, nats):
    torch.set_num_threads(1)
    logging.disable()
    x, y = gaussian(nats)
    return dgi.mutual_information(x, y**power, bound=bound)


def estimates():
    """A star marks a saturated estimate. Also draws the docs' figure."""
    from matplotlib.figure import Figure

    bounds = {name: (name, 1) for name in mi.BOUNDS if name != "hinge"}
    axes = Figure(figsize=(6, 4), layout="constrained").subplots()
    axes.plot(TRUTHS, TRUTHS, "k:", label="truth")
    header("True nats", *TRUTHS)
    with ProcessPoolExecutor(torch.get_num_threads(), get_context("spawn")) as pool:
        for name, case in ({"default": (None, 1), "default, y cubed": (None, 3)} | bounds).items():
            results = [*pool.map(partial(estimate, *case), TRUTHS)]
            row(name, *(f"{one.nats:.2f}{'*' * one.saturated}" for one in results))
            axes.plot(TRUTHS, [one.nats for one in results], ".-", label=name)
    axes.set(xlabel="true nats", ylabel="estimated nats")
    axes.legend()
    axes.figure.savefig(Path(__file__).parents[1] / "docs" / "bounds.png", dpi=100)


def infonce_step(side, width):
    """Median seconds for the loss and its gradients, and peak MB above the inputs, on Linux."""

    def megabytes(name):
        return int(Path("/proc/self/status").read_text().split(name)[1].split()[0]) / 1024

    x, y = (torch.randn(PAIRS, width).div(width**0.25).requires_grad_() for _ in range(2))
    own, infomax = torch.arange(PAIRS), mi.Infomax(mi.Dot(), mi.InfoNCE())
    before, times = megabytes("VmRSS:"), []
    for _ in range(7):
        start = perf_counter()
        ours = side == "dgi"
        loss = infomax(mi.Contrast(x, y, mi.Targets(own))) if ours else cross_entropy(x @ y.T, own)
        loss.backward()
        times.append(perf_counter() - start)
    print(median(times), megabytes("VmHWM:") - before)


def infonce():
    header("Width", "dgi (s)", "cross_entropy (s)", "Ratio", "dgi (MB)", "cross_entropy (MB)")
    for width in (32, 128, 512):
        calls = (
            f"import information as i; i.infonce_step({s!r}, {width})" for s in ("dgi", "plain")
        )
        commands = ([sys.executable, "-c", call] for call in calls)
        printed = (subprocess.check_output(one, cwd=Path(__file__).parent) for one in commands)
        (own, held), (peer, theirs) = (map(float, text.split()) for text in printed)
        row(width, f"{own:.2f}", f"{peer:.2f}", f"{peer / own:.1f}", f"{held:.0f}", f"{theirs:.0f}")


if __name__ == "__main__":
    tables = {"estimates": estimates, "infonce": infonce}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    print(machine())
    for chosen in parser.parse_args().tables:
        tables[chosen]()
