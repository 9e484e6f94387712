"""A graph in a folder of arrays, which is opened mapped and so may be larger than memory."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.features import Encoding, NodeTypes
from dgi.graph import Edges, Graph, GraphColumns, NodeFeatures
from dgi.graph.edge_rows import PLAIN
from dgi.ids import ArrowIds
from dgi.io.graphs.node_types import types_by_prefix
from dgi.io.graphs.stored_rows import unpacked_rows
from dgi.io.tables.files import is_in_parts
from dgi.storage import checksums
from dgi.storage.checksums import BlockCheck, record_checksum
from dgi.typing import PathLike, Record

FORMAT = 2
MANIFEST = "graph.json"


def is_converted(path: Path) -> bool:
    """Tell whether `path` is to be opened as a graph folder, and not as a table in parts."""
    return path.is_dir() and not is_in_parts(path)


def open_folder(folder: PathLike) -> Graph:
    """Return the graph that `dgi convert` wrote. Its arrays stay in their files."""
    manifest = Path(folder, MANIFEST)
    if not manifest.is_file():
        raise DGIError(
            f"{folder} is a folder, but not one that dgi convert wrote, nor one of part-* files"
        )
    try:
        record = json.loads(manifest.read_bytes())
        if record["format"] > FORMAT:
            raise DGIError(f"{folder} has format {record['format']}; upgrade dgi to read it")
        if "digest" not in record and record["checksum"] != record_checksum(record):
            raise DGIError(_damaged(manifest))
        return _graph(Path(folder), record)
    except (KeyError, TypeError, json.JSONDecodeError, UnicodeError) as error:
        raise DGIError(f"{manifest} is damaged: {error}") from error


def _graph(folder: Path, record: Record) -> Graph:
    arrays = {name: _mapped(folder, name, layout) for name, layout in record["arrays"].items()}
    checks = {
        name: BlockCheck(arrays[name], sums, _damaged(folder / f"{name}.bin"))
        for name, sums in record.get("checksums", {}).items()  # format 1 has none
    }
    values = arrays.pop("features")
    for name, check in checks.items():
        # A run may need few of a large table's rows, so those are checked as they are read.
        if name != "features" or values.ndim == 1 or values.nbytes <= checksums.SMALL_BYTES:
            check()
    _require_offsets(folder, arrays, "offsets", "sources")
    _require_offsets(folder, arrays, "id_offsets", "id_bytes")
    if "feature_offsets" in arrays:
        offsets = arrays.pop("feature_offsets")
        shape = (len(offsets) - 1, record["arrays"]["features"]["width"])
        try:
            values = sp.csr_array((values, arrays.pop("feature_columns"), offsets), shape)
            values.check_format()  # neither SciPy's kernels nor ours check an index
        except ValueError as error:
            raise DGIError(
                f"the features in {folder} are damaged; run dgi convert again"
            ) from error
    encoding = None if record.get("encoding") is None else Encoding.from_json(record["encoding"])
    buffers = (pa.py_buffer(arrays.pop(name)) for name in ("id_offsets", "id_bytes"))
    ids = pa.LargeStringArray.from_buffers(values.shape[0], *buffers)
    columns = GraphColumns(**record["columns"])
    types = None
    if "types" in arrays:
        types = NodeTypes(tuple(record["node_types"]), arrays.pop("types"))
    elif columns.bipartite:  # format 1 leaves the sides to the ids
        types = types_by_prefix(ids, (str(columns.source_column), str(columns.target_column)))
    nodes = NodeFeatures(
        values,
        arrays.pop("featureless"),
        record["feature_names"],
        encoding=encoding,
        check=checks.get("features"),
        types=types,
    )
    relations = record.get("relations", [PLAIN])
    rows = unpacked_rows(
        arrays.pop("rows", np.empty(0)), record.get("rows", []), len(ids), len(relations)
    )
    return Graph.from_parts(
        Edges(record["directed"], **arrays),
        nodes,
        given_ids=ArrowIds(ids),
        columns=columns,
        folder_digest=int(record["digest" if "digest" in record else "checksum"]),
    ).with_rows(relations, rows)


def _damaged(path: Path) -> str:
    return f"{path} is damaged or cut off; run dgi convert again"


def _require_offsets(folder: Path, arrays: Record, name: str, entries: str) -> None:
    """Fail unless the array `name` cuts up all of `entries`. The kernels check no index."""
    offsets = arrays[name]
    rising = (offsets[1:] >= offsets[:-1]).all() and len(offsets) == len(arrays["strength"]) + 1
    if not (rising and offsets[0] == 0 and offsets[-1] == len(arrays[entries])):
        raise DGIError(_damaged(folder / f"{name}.bin"))


def _mapped(folder: Path, name: str, layout: Record) -> NDArray[Any]:
    path = folder / f"{Path(name).name}.bin"
    dtype = np.dtype(layout["dtype"])
    shape = tuple(layout["shape"])
    if dtype.hasobject or path.stat().st_size != dtype.itemsize * np.prod(shape):
        raise DGIError(_damaged(path))
    if 0 in shape:  # an empty file cannot be mapped
        return np.empty(shape, dtype)
    return np.asarray(np.memmap(path, dtype, "r", shape=shape))
