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
from dgi.graph import Graph, edge_matrix
from dgi.io.graphs.folder import open_folder
from dgi.io.graphs.folder_writer import write_folder

REDDIT_URL = "https://data.dgl.ai/dataset/reddit.zip"
OGB_URL = "https://snap.stanford.edu/ogb/data"

VALUES_AT_ONCE = 1 << 23
_BLOCK_BYTES = 1 << 22


def load_reddit() -> Dataset:
    folder = unpacked("Reddit/raw", REDDIT_URL, ["reddit_data.npz", "reddit_graph.npz"])
    stored = np.load(folder / "reddit_data.npz")
    edges = sp.load_npz(folder / "reddit_graph.npz").astype(bool).tocsr()
    split = Split(*(np.flatnonzero(stored["node_types"] == kind) for kind in (1, 2, 3)))
    graph = Graph(edges, stored["feature"].astype(np.float32))
    return Dataset(graph, stored["label"].astype(np.int64), [split], "public split")


def load_ogbn(name: str, scheme: str) -> Dataset:
    """The graph is made undirected, and kept in the user's cache as a mapped folder."""
    binary = name == "papers100M"
    raw = ["data.npz", "node-label.npz"] if binary else _csv("edge", "node-feat", "node-label")
    url = f"{OGB_URL}/nodeproppred/{name}{'-bin' * binary}.zip"
    files = [*(f"raw/{file}" for file in raw), *_split_files(scheme)]
    folder = unpacked(f"ogbn_{name}", url, files, download=not binary)
    sources = [folder / "raw" / file for file in raw[:-1]]
    # The name follows the raw files, so that a changed copy is converted again.
    stamp = "-".join(f"{path.stat().st_size}-{path.stat().st_mtime_ns}" for path in sources)
    if not (converted := places(f"ogbn_{name}")[1] / f"graph-{stamp}").exists():
        converted.parent.mkdir(parents=True, exist_ok=True)
        _convert(sources, converted)
    path = folder / "raw" / raw[-1]
    labels = np.load(path)["node_label"] if binary else _whole(path)
    labels = np.nan_to_num(labels.ravel(), nan=-1).astype(np.int64)
    return Dataset(open_folder(converted), labels, [_split(folder, scheme)], f"{scheme} split")


def load_molbace() -> Dataset:
    """Each of an atom's nine attributes is one-hot. Bond types are not used."""
    raw = _csv("edge", "num-node-list", "num-edge-list", "node-feat", "graph-label")
    files = [*(f"raw/{file}" for file in raw), *_split_files("scaffold")]
    folder = unpacked("ogbg_molbace", f"{OGB_URL}/graphproppred/csv_mol_download/bace.zip", files)
    ends, sizes, bonds, atoms, labels = (_whole(folder / "raw" / file) for file in raw)
    ends = ends + (sizes.cumsum() - sizes.ravel()).repeat(bonds.ravel())[:, None]
    features = np.hstack([*map(one_hot, atoms.T)])
    graph = Graph(edge_matrix(ends.T, None, len(atoms)), features, sizes=sizes.ravel())
    splits = [_split(folder, "scaffold")]
    return Dataset(graph, labels.ravel(), splits, "scaffold split", "roc-auc", "graph")


def _convert(sources: list[Path], folder: Path) -> None:
    if len(sources) == 1:
        tables = _npz_rows(sources[0], "node_feat")
        ends = (_npz_rows(sources[0], "edge_index", row) for row in (0, 1))
        edges = (np.stack(pair) for pair in zip(*ends, strict=True))
    else:
        tables, edges = (
            _csv_rows(sources[1], float),
            (part.T for part in _csv_rows(sources[0], int)),
        )
    with write_folder(folder) as writer:
        nodes = 0
        for table in tables:
            writer.add_features(table)
            nodes += len(table)
        for part in edges:
            writer.add_edges(part)
        writer.finish(pa.array(np.arange(nodes)))


def _csv(*names: str) -> list[str]:
    return [f"{name}.csv.gz" for name in names]


def _split_files(scheme: str) -> list[str]:
    return [f"split/{scheme}/{file}" for file in _csv("train", "valid", "test")]


def _split(folder: Path, scheme: str) -> Split:
    return Split(*(_whole(folder / file).ravel() for file in _split_files(scheme)))


def _whole(path: Path) -> NDArray[np.int64]:
    return np.vstack([*_csv_rows(path, int)])


def _csv_rows(path: Path, kind: type) -> Iterator[NDArray[Any]]:
    reading = pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=_BLOCK_BYTES)
    # Arrow would fix each column's type from the first block, where floats can look like integers.
    names = pyarrow.csv.open_csv(path, reading).schema.names
    types = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.from_numpy_dtype(kind)))
    for batch in pyarrow.csv.open_csv(path, reading, convert_options=types):
        yield batch.to_tensor().to_numpy()


def _npz_rows(path: Path, name: str, row: int | None = None) -> Iterator[NDArray[Any]]:
    """A matrix of an archive in blocks of rows, or one `row` of it in pieces."""
    with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as file:
        first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        (rows, width), by_column, kind = read_header(file)
        if by_column and row is None:
            raise DGIError(f"{path}: {name} is stored by column, and cannot be read by row")
        if row is None:
            count, item = rows, width
        else:
            count, item = width, rows if by_column else 1
            file.seek(0 if by_column else row * width * kind.itemsize, 1)
        for start in range(0, count, step := max(VALUES_AT_ONCE // item, 1)):
            size = min(step, count - start) * item * kind.itemsize
            block = np.frombuffer(file.read(size), kind).reshape(-1, item)
            yield block if row is None else block[:, row if by_column else 0]
