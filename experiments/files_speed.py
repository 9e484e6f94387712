"""Reading 10 million edges with text ids, and writing a million vectors. Each in a new process."""

import argparse
import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import pyarrow as pa
import pyarrow.csv

EDGES, NODES, VECTORS, DIM, ROUNDS = 10_000_000, 1_000_000, 1_000_000, 128, 3


def read_with_dgi(folder, scale):
    from dgi import read_graph

    logging.disable()
    start = perf_counter()
    read_graph(folder / "edges.csv")
    return start


def read_with_pandas(folder, scale, engine="c"):
    """Only as far as numbered ends: it builds no adjacency, and merges no repeats."""
    import pandas as pd

    start = perf_counter()
    frame = pd.read_csv(folder / "edges.csv", dtype=str, keep_default_na=False, engine=engine)
    pd.factorize(pd.concat([frame.source, frame.target]))
    return start


def vectors(scale):
    count = round(VECTORS * scale)
    return [f"user_{n}" for n in range(count)], np.random.default_rng(0).random((count, DIM), "f")


def write_with_dgi(folder, scale):
    from dgi import Embeddings

    embeddings, start = Embeddings(*vectors(scale)), perf_counter()
    embeddings.save(folder / "ours.parquet")
    return start


def write_with_pandas(folder, scale):
    import pandas as pd

    (ids, values), start = vectors(scale), perf_counter()
    pd.DataFrame({"id": ids, "embedding": list(values)}).to_parquet(folder / "theirs.parquet")
    return start


JOBS = {
    "dgi.read_graph": read_with_dgi,
    "pandas and factorize": read_with_pandas,
    "the same, with pandas' pyarrow engine": lambda *given: read_with_pandas(*given, "pyarrow"),
    "Embeddings.save": write_with_dgi,
    "pandas' to_parquet": write_with_pandas,
}


def generate(folder, scale):
    random = np.random.default_rng(0)
    ids = pa.array([f"user_{n:x}" for n in random.integers(2**40, size=round(NODES * scale))])
    ends = [ids.take(random.integers(len(ids), size=round(EDGES * scale))) for _ in range(2)]
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.table(ends, ["source", "target"]), folder / "edges.csv", options)


def measured(job, folder, scale):
    """Seconds after the imports, and the whole process's peak resident gigabytes, on Linux."""
    command = [sys.executable, __file__, "--job", job, folder, "--scales", str(scale)]
    return [float(figure) for figure in subprocess.check_output(command).split()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=float, nargs="+", default=[0.1, 1])
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        start = JOBS[options.job[0]](Path(options.job[1]), options.scales[0])
        seconds, status = perf_counter() - start, Path("/proc/self/status").read_text()
        print(seconds, int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9)
        return
    from common import header, machine, row

    print(machine())
    header("Scale", "Job", "Seconds", "Peak GB")
    for scale in options.scales:
        with tempfile.TemporaryDirectory() as folder:
            generate(Path(folder), scale)
            rounds = [[measured(job, folder, scale) for job in JOBS] for _ in range(ROUNDS)]
            for job, runs in zip(JOBS, zip(*rounds, strict=True), strict=True):
                row(scale, job, *(f"{median(figures):.2f}" for figures in zip(*runs, strict=True)))


if __name__ == "__main__":
    main()
