"""Peak resident memory above the imports, data included, for 5 steps at width 512. Linux only."""

import subprocess
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import torch
from torch_geometric.data import Data

import dgi
from common import header, load_data, machine, row
from pyg_dgi import Peer

STEPS = 5


def megabytes(field):
    # Not getrusage, whose peak a process inherits from its parent.
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024 / 1e6


def measure(side, path):
    warnings.simplefilter("ignore")
    for module in ("dgi.estimators", "numba"):
        import_module(module)
    imports = megabytes("VmRSS")
    data = Data(*torch.load(path))
    if side == "dgi":
        dgi.DGI("transductive", steps=STEPS, device="cpu").fit(data)
    else:
        Peer(data, tuned=side == "tuned").train(STEPS)
    print(megabytes("VmHWM") - imports)


def main():
    dgi.DGI("transductive", steps=1, device="cpu").fit(load_data("Cora"))  # compiles the kernels
    print(machine())
    header("Graph", "dgi (MB)", "PyG (MB)", "Share", "Tuned PyG (MB)", "Share")
    for name in ("Photo", "generated"):
        with tempfile.TemporaryDirectory() as folder:
            data, path = load_data(name), Path(folder, "data.pt")
            torch.save((data.x, data.edge_index), path)
            own, *peers = (
                float(subprocess.check_output([sys.executable, __file__, side, path]))
                for side in ("dgi", "example", "tuned")
            )
        cells = [cell for peer in peers for cell in (f"{peer:.0f}", f"1/{peer / own:.1f}")]
        row(name, f"{own:.0f}", *cells)


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else main()
