"""Building a graph folder in chunks. Memory follows the number of nodes, and nothing else."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.features import Encoding, NodeTypes
from dgi.graph import Edges, GraphColumns
from dgi.graph.edge_rows import PLAIN, EdgeRows
from dgi.graph.edges import unequal_entries
from dgi.io.graphs.folder import FORMAT, MANIFEST
from dgi.io.graphs.stored_rows import packed_rows
from dgi.matrices import as_array
from dgi.storage.checksums import BlockSums, record_checksum
from dgi.typing import Features, Floats, Integers, PathLike, Record

EDGES_AT_ONCE = 1 << 22


@contextmanager
def write_folder(path: PathLike, directed: bool = False) -> Iterator[FolderWriter]:
    """Yield a writer to `finish`. The folder appears only once it is whole."""
    target = Path(path).resolve()
    if target.exists():
        raise DGIError(f"{path} exists; remove it, or name a new folder")
    if not target.parent.is_dir():
        raise DGIError(f"cannot write {path}: its folder does not exist")
    with tempfile.TemporaryDirectory(".tmp", ".dgi-", target.parent) as holder:
        draft = Path(holder, "graph")
        draft.mkdir()
        try:
            with ExitStack() as files:
                yield FolderWriter(draft, files, directed)
        except OSError as error:
            raise OSError(error.errno, error.strerror, error.filename or os.fspath(path)) from error
        draft.rename(target)


class FolderWriter:
    """A writer of features and edges by row number. Edges mean what they do for `edge_matrix`."""

    def __init__(self, folder: Path, files: ExitStack, directed: bool) -> None:
        self.folder = folder
        self.directed = directed
        self._open = files
        self._files: dict[str, BinaryIO] = {}
        self._layouts: dict[str, Record] = {}
        self._sums: defaultdict[str, BlockSums] = defaultdict(BlockSums)
        self._listed = self._width = 0
        # Once finished: the edges that repeat one, and those whose reverse has another weight.
        self.repeats = self.unequal = 0
        self._scratch = files.enter_context(tempfile.TemporaryFile(dir=folder.parent))  # noqa: SIM115
        self._spill(np.zeros(1))  # an empty file cannot be mapped
        # Sorted runs of (row << 32 | column), and their weights: by target, and by source.
        self._runs: tuple[list[tuple[slice, slice]], ...] = ([], [])
        self._weighted = False
        self._parts: list[Record] = []

    def add_features(self, rows: Features) -> None:
        """Add the next nodes' [nodes, columns]. The first decide on sparse, float32 or float64."""
        self._listed += rows.shape[0]
        self._width = rows.shape[1]
        is_first = "features" not in self._layouts
        if "feature_offsets" in self._layouts or (is_first and sp.issparse(rows)):
            return self._add_sparse(sp.csr_array(rows))
        rows = as_array(rows)
        if not np.isfinite(rows).all():
            raise DGIError("features must be finite numbers")
        if is_first:
            # float32 would round a timestamp, whose size dwarfs its range, to two minutes.
            low = rows.min(0, initial=np.inf)
            high = rows.max(0, initial=-np.inf)
            size = np.maximum(-low, high)
            wide = (size > 1e30) | ((size > 1) & (size > 1e3 * (high - low)))
            self._append("features", rows[:0].astype(np.float64 if wide.any() else np.float32))
        dtype = np.dtype(self._layouts["features"]["dtype"])
        if np.abs(rows).max(initial=0) > np.finfo(dtype).max:
            raise DGIError("a feature is too large for float32, unlike those of the first rows")
        return self._append("features", rows.astype(dtype, order="C"))

    def add_edges(self, ends: Integers, weights: Floats | None = None) -> None:
        """Add `ends`, [2, edges], sources above targets. All calls give `weights`, or none."""
        if ends.size and not 0 <= ends.min() <= ends.max() < 2**31:
            raise DGIError("a graph folder numbers its nodes from 0 to 2,147,483,647")
        keep = ends[0] != ends[1]
        if weights is not None:
            keep &= weights > 0
        sources, targets = ends[:, keep].astype(np.int64)
        self._weighted = weights is not None
        both_ways = (targets << 32 | sources, sources << 32 | targets)
        for runs, keys in zip(self._runs, both_ways, strict=True):
            if weights is None:
                keys.sort()
                runs.append((self._spill(keys), slice(0, 0)))
            else:
                order = keys.argsort(stable=True)
                ordered = weights[keep][order].astype(float)
                runs.append((self._spill(keys[order]), self._spill(ordered)))

    def add_rows(self, rows: EdgeRows) -> None:
        """Keep the relations and columns of edges, which `add_edges` must be given too."""
        content, record = packed_rows(rows)
        self._append("rows", content)
        self._parts.append(record)

    def finish(
        self,
        ids: pa.Array,
        encoding: Encoding | None = None,
        columns: GraphColumns | None = None,
        relations: Sequence[str] = (PLAIN,),
        types: NodeTypes | None = None,
    ) -> None:
        """Write the ids, edges and manifest. Nodes beyond the added features are featureless."""
        nodes = len(ids)
        listed = self._listed
        if listed > nodes:
            raise DGIError(f"{listed:,} feature rows do not match {nodes:,} nodes")
        step = EDGES_AT_ONCE // max(self._width, 1) + 1
        for start in range(listed, nodes, step):
            self.add_features(np.zeros((min(step, nodes - start), self._width)))
        self._append("featureless", np.arange(nodes) >= (listed or nodes))
        _, offsets, text = pa.concat_arrays([ids.cast(pa.large_string())]).buffers()
        offsets = np.frombuffer(offsets, np.int64, nodes + 1)
        self._append("id_offsets", offsets)
        self._append("id_bytes", np.frombuffer(text, np.uint8, offsets[-1]))
        if types is not None:
            self._append("types", types.codes)
        self._merge(nodes)
        record: Record = {
            "format": FORMAT,
            "directed": self.directed,
            "feature_names": encoding and encoding.feature_names,
            "encoding": encoding and encoding.to_json(),
            "columns": asdict(columns or GraphColumns()),
            "node_types": None if types is None else list(types.names),
            "relations": list(relations),
            "rows": self._parts,
            "arrays": self._layouts,
            "checksums": {name: blocks.sums for name, blocks in self._sums.items()},
        }
        record["checksum"] = record_checksum(record)
        self._file(MANIFEST).write(json.dumps(record, indent=1).encode())
        for file in self._files.values():
            file.flush()
            os.fsync(file.fileno())

    def _add_sparse(self, rows: sp.csr_array) -> None:
        if "feature_offsets" not in self._layouts:
            self._append("feature_offsets", np.zeros(1, np.int64))
        entries = self._layouts.get("features", {"shape": [0]})["shape"][0]
        # SciPy would copy the two if their types differed.
        self._append("feature_offsets", rows.indptr[1:].astype(np.int64) + entries)
        self._append("feature_columns", rows.indices.astype(np.int64))
        self._append("features", rows.data.astype(float))
        self._layouts["features"]["width"] = rows.shape[1]

    def _merge(self, nodes: int) -> None:
        """Join the runs, for a range of nodes at a time."""
        self._scratch.flush()
        stored = np.asarray(np.memmap(self._scratch, np.int64, "r"))
        weighted = self._weighted
        sides = [[(stored[k], stored[w].view(float)) for k, w in runs] for runs in self._runs]
        all_keys = [keys for runs in sides for keys, _ in runs if len(keys)]
        if any(keys[-1] >> 32 >= nodes for keys in all_keys):
            raise DGIError(f"an edge names a row beyond the {nodes:,} nodes")
        # Evenly spaced keys of sorted runs mark out ranges with about equally many edges.
        stride = max(EDGES_AT_ONCE // 4096, 1)
        marks = np.sort(np.concatenate([[0], *(keys[::stride] >> 32 for keys in all_keys)]))
        bounds = np.unique(np.r_[0, marks[:: 2 * EDGES_AT_ONCE // stride], nodes])
        entries = 0
        total = 0.0
        self.repeats = sum(len(keys) for keys, _ in sides[0])
        self._append("offsets", np.zeros(1, np.int64))
        if weighted:
            self._append("cumulative", np.zeros(1))
        for start, stop in pairwise(bounds):
            incoming, outgoing = (_rows(runs, start, stop, nodes, weighted) for runs in sides)
            self.repeats -= incoming.nnz
            if not self.directed:
                self.unequal += unequal_entries(incoming, outgoing) if weighted else 0
                incoming = outgoing = incoming.maximum(outgoing)
            edges = Edges.from_rows(incoming, outgoing, self.directed, weighted)
            self._append("offsets", edges.offsets[1:].astype(np.int64) + entries)
            self._append("sources", edges.sources.astype(np.int32))
            self._append("strength", edges.strength)
            entries += len(edges.sources)
            if edges.weights is not None and edges.cumulative is not None:
                self._append("weights", edges.weights)
                self._append("cumulative", edges.cumulative[1:] + total)
                total += edges.cumulative[-1]

    def _file(self, name: str) -> BinaryIO:
        if name not in self._files:
            self._files[name] = self._open.enter_context((self.folder / name).open("wb"))
        return self._files[name]

    def _append(self, name: str, rows: NDArray[Any]) -> None:
        empty = {"dtype": rows.dtype.str, "shape": [0, *rows.shape[1:]]}
        self._layouts.setdefault(name, empty)["shape"][0] += len(rows)
        self._file(f"{name}.bin").write(rows.ravel().data)
        self._sums[name].add(rows)

    def _spill(self, array: NDArray[Any]) -> slice:
        """Add to the one scratch file, whose items all have 8 bytes, and say where."""
        start = self._scratch.tell() // 8
        self._scratch.write(array.data)
        return slice(start, start + len(array))


def _rows(runs: list[Any], start: int, stop: int, nodes: int, weighted: bool) -> sp.csr_array:
    """Return those rows of the runs' matrix. Repeats add their weights, or else count once."""
    spans = [(run, slice(*run[0].searchsorted([start << 32, stop << 32]))) for run in runs]
    keys = np.concatenate([np.empty(0, np.int64), *(run[0][span] for run, span in spans)])
    if weighted:
        values = np.concatenate([run[1][span] for run, span in spans])
    else:
        values = np.ones(len(keys), bool)
        keys.sort()  # SciPy's own sort of each row is slower
    ends = (((keys >> 32) - start).astype(np.int32), keys.astype(np.int32))
    return sp.csr_array((values, ends), (stop - start, nodes)).astype(float)
