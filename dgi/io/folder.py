"""A graph in a folder of arrays, which is opened mapped and so may be larger than memory."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from dgi.errors import DGIError
from dgi.features import Encoding
from dgi.graph import Edges, Graph
from dgi.io.atomic import PathLike
from dgi.settings import Columns

FORMAT = 1
MANIFEST = "graph.json"

_IDS_AT_ONCE = 1 << 18


class MappedGraph(Graph):
    """What `dgi convert` wrote. Only `adjacency` reads the edges into memory."""

    mapped = True

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        if not (self.folder / MANIFEST).is_file():
            raise DGIError(f"{folder} is a folder, but not one that dgi convert wrote")
        try:
            record = json.loads((self.folder / MANIFEST).read_bytes())
            if record["format"] > FORMAT:
                raise DGIError(f"{folder} has format {record['format']}; upgrade dgi to read it")
            arrays = {name: self._map(name, **layout) for name, layout in record["arrays"].items()}
            self.directed, self.feature_names = record["directed"], record["feature_names"]
            self.columns, self._digest = Columns(**record["columns"]), int(record["digest"])
            self.features, self.featureless = arrays.pop("features"), arrays.pop("featureless")
            if "feature_offsets" in arrays:
                parts = (
                    self.features,
                    arrays.pop("feature_columns"),
                    arrays.pop("feature_offsets"),
                )
                self.features = _sparse(parts, record["arrays"]["features"]["width"], folder)
            if (encoding := record.get("encoding")) is not None:
                self.encoding = Encoding.from_json(encoding)
            text = (pa.py_buffer(arrays.pop(name)) for name in ("id_offsets", "id_bytes"))
            self._texts = pa.LargeStringArray.from_buffers(self.num_nodes, *text)
            self.edges = Edges(**arrays)
        except (KeyError, TypeError, json.JSONDecodeError) as error:
            raise DGIError(f"{self.folder / MANIFEST} is damaged: {error}") from error

    @property
    def ids(self) -> Sequence[str]:
        return _Texts(self._texts)

    @property
    def num_edges(self) -> int:
        return len(self.edges.sources) // (1 if self.directed else 2)

    @cached_property
    def adjacency(self) -> sp.csr_array:
        edges = self.edges
        weights = np.ones(len(edges.sources)) if edges.weights is None else edges.weights
        parts = (weights, edges.sources, edges.offsets)
        incoming = sp.csr_array(parts, (self.num_nodes,) * 2, copy=True)
        return incoming.T.tocsr() if self.directed else incoming

    def digest(self) -> int:
        return self._digest

    def _find(self, names: list[str]) -> dict[str, int]:
        rows = pc.indices_nonzero(pc.is_in(self._texts, pa.array(names, pa.large_string())))
        return dict(zip(self._texts.take(rows).to_pylist(), rows.to_pylist(), strict=True))

    def _map(self, name: str, dtype: str, shape: list[int], width: int = 0) -> Any:
        path, kind = self.folder / f"{Path(name).name}.bin", np.dtype(dtype)
        if kind.hasobject or path.stat().st_size != kind.itemsize * np.prod(shape):
            raise DGIError(f"{path} is damaged or cut off; run dgi convert again")
        if 0 in shape:  # an empty file cannot be mapped
            return np.empty(shape, kind)
        return np.asarray(np.memmap(path, kind, "r", shape=tuple(shape)))


def _sparse(parts: tuple[Any, Any, Any], width: int, folder: PathLike) -> sp.csr_array:
    try:
        matrix = sp.csr_array(parts, (len(parts[2]) - 1, width))
        matrix.check_format()  # neither SciPy's kernels nor ours check an index
    except ValueError as error:
        raise DGIError(f"the features in {folder} are damaged; run dgi convert again") from error
    return matrix


class _Texts(Sequence[str]):
    """Ids that become Python's strings only when they are read."""

    def __init__(self, array: pa.Array) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> list[str]: ...
    def __getitem__(self, at: int | slice) -> Any:
        return self.array[at].to_pylist() if isinstance(at, slice) else self.array[int(at)].as_py()

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _IDS_AT_ONCE):
            yield from self[start : start + _IDS_AT_ONCE]
