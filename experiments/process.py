"""Wall time of whole processes: help, compilation on a first run, and Cora's files to a score."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from common import header, machine, row

DGI = Path(sys.executable).with_name("dgi")
CORA = [DGI, "run", "cora", "--steps", "300", "--device", "cpu"]


def seconds(command, repeats=1, **environment):
    times = []
    for _ in range(repeats):
        start = perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
        times.append(perf_counter() - start)
    return median(times)


def main():
    with tempfile.TemporaryDirectory() as cache:
        # An empty PATH shows that no compiler is needed.
        first = seconds(CORA, NUMBA_CACHE_DIR=cache, PATH="")
        ours = seconds(CORA, 5, NUMBA_CACHE_DIR=cache)
    theirs = seconds([sys.executable, Path(__file__).with_name("pyg_dgi.py")], 3)
    print(machine())
    header("Process", "Seconds")
    row("dgi --help", f"{seconds([DGI, '--help'], 9):.2f}")
    row("dgi run cora --steps 300", f"{ours:.1f}")
    row("PyG, the same job", f"{theirs:.1f} ({theirs / ours:.1f} times as long)")
    row("Extra on a first run", f"{first - ours:.1f}")


if __name__ == "__main__":
    main()
