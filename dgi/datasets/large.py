"""Reddit, and the Open Graph Benchmark.

ogb's own data set classes are not used: they hold whole graphs in memory, prompt on stdin, and can
delete their folder.
"""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import scipy.sparse as sp
from numpy.lib import format as npy
from numpy.typing import NDArray

from dgi.datasets.dataset import Dataset, Split
from dgi.datasets.files import places, unpacked
from dgi.datasets.lists import one_hot
from dgi.errors import DGIError
from dgi.features import Attributes
from dgi.graph import Graph, edge_matrix
from dgi.graph.convert.from_pyg import edge_attr_columns
from dgi.graph.edge_rows import PLAIN, EdgeRows
from dgi.io.graphs.folder import open_folder
from dgi.io.graphs.folder_writer import write_folder
from dgi.typing import Integers

REDDIT_URL = "https://data.dgl.ai/dataset/reddit.zip"
OGB_URL = "https://snap.stanford.edu/ogb/data"

VALUES_AT_ONCE = 1 << 23
_BLOCK_BYTES = 1 << 22


def load_reddit() -> Dataset:
    """Return the graph of Reddit posts, with its public split."""
    folder = unpacked("Reddit/raw", REDDIT_URL, ["reddit_data.npz", "reddit_graph.npz"])
    stored = np.load(folder / "reddit_data.npz")
    edges = sp.load_npz(folder / "reddit_graph.npz").astype(bool).tocsr()
    split = Split(*(np.flatnonzero(stored["node_types"] == kind) for kind in (1, 2, 3)))
    graph = Graph(edges, stored["feature"].astype(np.float32))
    return Dataset(graph, stored["label"].astype(np.int64), [split], "public split")


def load_ogbn(name: str, scheme: str) -> Dataset:
    """Return one of OGB's node sets, undirected, from a mapped folder in the user's cache."""
    binary = name == "papers100M"
    raw = ["data.npz", "node-label.npz"] if binary else _csv("edge", "node-feat", "node-label")
    archive = f"nodeproppred/{name}-bin.zip" if binary else f"nodeproppred/{name}.zip"
    files = [*(f"raw/{file}" for file in raw), *_split_files(scheme)]
    folder = unpacked(f"ogbn_{name}", f"{OGB_URL}/{archive}", files, download=not binary)
    *sources, label_file = (folder / "raw" / file for file in raw)
    # The name follows the raw files, so that a changed copy is converted again.
    stamp = "-".join(f"{path.stat().st_size}-{path.stat().st_mtime_ns}" for path in sources)
    _, cache = places(f"ogbn_{name}")
    converted = cache / f"graph-{stamp}"
    if not converted.exists():
        cache.mkdir(parents=True, exist_ok=True)
        _convert(sources, converted)
    labels = np.load(label_file)["node_label"] if binary else _integers(label_file)
    labels = np.nan_to_num(labels.ravel(), nan=-1).astype(np.int64)
    return Dataset(open_folder(converted), labels, [_split(folder, scheme)], f"{scheme} split")


def load_molbace() -> Dataset:
    """Return OGB's BACE molecules. An atom's nine attributes are one-hot; a bond has three."""
    raw = _csv("edge", "num-node-list", "num-edge-list", "node-feat", "graph-label", "edge-feat")
    files = [*(f"raw/{file}" for file in raw), *_split_files("scaffold")]
    folder = unpacked("ogbg_molbace", f"{OGB_URL}/graphproppred/csv_mol_download/bace.zip", files)
    ends, sizes, bonds, atoms, labels, kinds = (_integers(folder / "raw" / file) for file in raw)
    ends = ends + (sizes.cumsum() - sizes.ravel()).repeat(bonds.ravel())[:, None]
    features = np.hstack([*map(one_hot, atoms.T)])
    graph = Graph(edge_matrix(ends.T, None, len(atoms)), features, sizes=sizes.ravel())
    numbers = np.arange(len(ends))
    columns = Attributes(edge_attr_columns(kinds), len(ends))
    graph = graph.with_rows([PLAIN], [EdgeRows(ends.T, 0 * numbers, numbers, None, columns)])
    splits = [_split(folder, "scaffold")]
    return Dataset(graph, labels.ravel(), splits, "scaffold split", "roc-auc", "graph")


def _convert(sources: list[Path], folder: Path) -> None:
    if len(sources) == 1:
        tables = _npz_rows(sources[0], "node_feat")
        ends = (_npz_rows(sources[0], "edge_index", row) for row in (0, 1))
        edges = (np.stack(pair) for pair in zip(*ends, strict=True))
    else:
        tables = _csv_rows(sources[1], float)
        edges = (block.T for block in _csv_rows(sources[0], int))
    with write_folder(folder) as writer:
        nodes = 0
        for table in tables:
            writer.add_features(table)
            nodes += len(table)
        for block in edges:
            writer.add_edges(block)
        writer.finish(pa.array(np.arange(nodes)))


def _csv(*names: str) -> list[str]:
    return [f"{name}.csv.gz" for name in names]


def _split_files(scheme: str) -> list[str]:
    return [f"split/{scheme}/{file}" for file in _csv("train", "valid", "test")]


def _split(folder: Path, scheme: str) -> Split:
    return Split(*(_integers(folder / file).ravel() for file in _split_files(scheme)))


def _integers(path: Path) -> Integers:
    return np.vstack([*_csv_rows(path, int)])


def _csv_rows(path: Path, kind: type) -> Iterator[NDArray[Any]]:
    reading = pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=_BLOCK_BYTES)
    # Arrow would fix each column's type from the first block, where floats can look like integers.
    names = pyarrow.csv.open_csv(path, reading).schema.names
    types = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.from_numpy_dtype(kind)))
    for batch in pyarrow.csv.open_csv(path, reading, convert_options=types):
        yield batch.to_tensor().to_numpy()


def _npz_rows(path: Path, name: str, row: int | None = None) -> Iterator[NDArray[Any]]:
    """Yield a matrix of an archive in blocks of rows, or one `row` of it in pieces."""
    with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as file:
        first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        (rows, width), by_column, kind = read_header(file)
        if by_column and row is None:
            raise DGIError(f"{path}: {name} is stored by column, and cannot be read by row")
        # The file holds `count` records of `length` values each.
        count = rows if row is None else width
        if row is None:
            length = width
        elif by_column:
            length = rows
        else:
            length = 1
            file.seek(row * width * kind.itemsize, 1)
            row = 0  # of what is left to read
        step = max(VALUES_AT_ONCE // length, 1)
        for start in range(0, count, step):
            size = min(step, count - start) * length * kind.itemsize
            block = np.frombuffer(file.read(size), kind).reshape(-1, length)
            yield block if row is None else block[:, row]
