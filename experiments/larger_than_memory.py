"""Time and peak anonymous memory to convert, train on and export a graph from CSV files."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from common import header, machine, row, watched

NODES, EDGES, FEATURES = 10_000_000, 100_000_000, 100
PART = 100_000


def write_csv(path, tables):
    first = next(tables)
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    with pyarrow.csv.CSVWriter(path, first.schema, write_options=options) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def generate(folder, nodes, edges):
    """Edges are uniformly random. Every 100,000 nodes, the features repeat."""
    random, ids = np.random.default_rng(0), np.random.default_rng(1).permutation(nodes)
    columns = random.standard_normal((FEATURES, PART)).round(2)
    features = {f"x{j}": pa.array(column).cast(pa.string()) for j, column in enumerate(columns)}
    parts = (pa.table({"id": part, **features}) for part in ids.reshape(-1, PART))
    write_csv(folder / "nodes.csv", parts)
    ends = (random.integers(nodes, size=(2, PART)) for _ in range(edges // PART))
    write_csv(folder / "edges.csv", (pa.table({"source": a, "target": b}) for a, b in ends))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=float, nargs="+", default=[0.1, 1])
    print(machine())
    header("Nodes", "Edges", "Command", "Seconds", "Anonymous GB")
    for scale in parser.parse_args().scales:
        nodes, edges = round(NODES * scale), round(EDGES * scale)
        with tempfile.TemporaryDirectory() as holder:
            generate(folder := Path(holder), nodes, edges)
            for line in (
                "convert edges.csv --nodes nodes.csv -o graph",
                "embed graph --dim 64 -o out.parquet",
            ):
                seconds, _, anonymous = watched(
                    [sys.executable, "-m", "dgi", *line.split()], folder
                )
                row(
                    f"{nodes:,}",
                    f"{edges:,}",
                    line.split()[0],
                    f"{seconds:.0f}",
                    f"{anonymous:.2f}",
                )
            assert pyarrow.parquet.read_metadata(folder / "out.parquet").num_rows == nodes


if __name__ == "__main__":
    main()
