"""Sequences from audio files, arrays, .ts files and tables."""

import logging
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard, Unpack

import numpy as np
from numpy.typing import ArrayLike

from dgi.errors import DGIError, few, require_known
from dgi.io.graphs.folder import is_converted
from dgi.io.graphs.plan_file import is_plan_file
from dgi.io.media import AUDIO, files_in, of_kind, read_audio
from dgi.io.series_table import SeriesColumns, series_of
from dgi.io.tables import TableSource, is_network, open_file, open_table, roles
from dgi.io.tables.dialect import Dialect, DialectKeywords, Dialects
from dgi.io.tables.files import extension, is_in_parts, open_text
from dgi.io.tables.roles import Name
from dgi.sequences import Sequences, as_sequences

log = logging.getLogger(__name__)

type SequencesLike = Sequences | TableSource | ArrayLike | Sequence[Any]

_NO_COLUMNS = (".ts", ".npy", ".npz")
_TABLES = (".csv", ".tsv", ".parquet", ".xlsx", ".jsonl", ".gz")


def sequences_from(source: SequencesLike, like: object = None) -> Sequences:
    """Return the sequences in paths or DataFrames, or in anything that `as_sequences` converts."""
    if _is_readable(source):
        return read_sequences(source, like=like)
    members: Any = dict(enumerate(source)) if isinstance(source, list | tuple) else source
    if isinstance(members, Mapping) and members and all(map(_is_readable, members.values())):
        read = {str(name): read_sequences(member, like=like) for name, member in members.items()}
        return _joined(read)
    return as_sequences(source)


def _is_readable(source: object) -> TypeGuard[TableSource]:
    return isinstance(source, str | os.PathLike) or hasattr(source, "columns")


def read_sequences(
    source: TableSource,
    *,
    id_column: Name | None = None,
    time_column: Name | None = None,
    exclude: Name | Sequence[Name] = (),
    types: Mapping[Name, str] | None = None,
    rows: str | None = None,
    like: object = None,
    **dialect: Unpack[DialectKeywords],
) -> Sequences:
    """Read sequences from audio files, a .ts, .npy or .npz file, or tables with a row per step.

    In a folder, each audio file or table is a sequence, and its path there is its id. `types` says
    how times are written, and `like=model` reads the columns that a fitted model's tables had.
    `rows="series"` reads a table with a whole series in each row, and "steps" rules that out.
    """
    for name in dialect:
        require_known("option", name, ["id_column", "time_column", "exclude", *Dialects.NAMES])
    for kind in (types or {}).values():
        require_known("type of time", kind, ["date", "date-dmy", "date-mdy"])
    require_known("kind of row", rows or "steps", ["steps", "series"])
    exclude = [exclude] if isinstance(exclude, str | int) else exclude
    framing = getattr(like, "framing_", None)
    columns = SeriesColumns(id_column, time_column, exclude, types or {}, framing, rows)
    if not isinstance(source, str | os.PathLike):
        return series_of(open_file(source, Dialect(), "step"), columns)
    path = Path(source)
    path.stat()  # for a plain error about a missing file
    files = files_in(path)
    recordings = of_kind(files, AUDIO, "audio")
    chosen = (id_column, time_column) != (None, None) or exclude or types
    if chosen and (recordings or extension(path) in _NO_COLUMNS):
        raise DGIError(f"{path} is not a table, so it has no columns to name")
    if recordings:
        arrays, rates = zip(*(read_audio(file, file) for file in recordings.values()), strict=True)
        mixed = [name for name, array in zip(recordings, arrays, strict=True) if array.shape[1] > 1]
        if mixed:
            log.info("recordings whose channels are averaged: %s", few(mixed))
        return Sequences(arrays, recordings, rate=rates)
    dialects = Dialects(dialect, [*files.values()])
    if path.is_dir() and not is_in_parts(path):
        tables = of_kind(files, _TABLES, "tables")
        if not tables:
            raise DGIError(f"{path} has no audio files and no tables")
        opened = {name: open_file(file, dialects.of(file), "step") for name, file in tables.items()}
        return _joined({name: series_of(table, columns) for name, table in opened.items()})
    if extension(path) == ".ts":
        return read_ts(path, dialects.of(path))[0]
    if extension(path) in (".npy", ".npz"):
        return _arrays(path)
    return series_of(open_file(path, dialects.of(path), "step"), columns)


def holds_graph(path: Path, dialect: Mapping[str, Any]) -> bool:
    """Tell whether a path holds a graph, and not sequences. Fail if it could hold either."""
    if is_converted(path):
        return (path / "graph.json").exists()
    if is_plan_file(path) or is_network(path):
        return True
    if extension(path) in (*AUDIO, *_NO_COLUMNS):
        return False
    table = open_table(path, Dialects(dialect, [path]).of(path), "step", roles.TIMES)
    edges = roles.holds_edges(table)
    if edges is None:
        raise DGIError(f"{path} could hold edges or series; pass --kind graph or --kind series")
    return edges


def read_ts(path: Path, dialect: Dialect | None = None) -> tuple[Sequences, list[str]]:
    """Return the cases of a UEA or UCR archive's file, numbered from 0, and any labels."""
    arrays = []
    labels = []
    stated = {}
    with open_text(path, dialect or Dialect()) as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if line.startswith("@"):
                key, *values = line.lower().split()
                stated[key] = values[:1] == ["true"]
            elif line and not line.startswith(("#", "%")):
                if "@data" not in stated or stated.get("@timestamps"):
                    raise DGIError(f"{path} must have a line @data, and no time stamps")
                channels = line.split(":")
                if stated.get("@classlabel") or stated.get("@targetlabel"):
                    labels.append(channels.pop().strip())
                try:
                    arrays.append(np.array([channel.split(",") for channel in channels], float).T)
                except ValueError as error:
                    problem = "has a value that is missing or no number, or unequal channels"
                    raise DGIError(f"{path}, line {number} {problem}") from error
    if not arrays:
        raise DGIError(f"{path} has no cases")
    return Sequences(arrays), labels


def _arrays(path: Path) -> Sequences:
    """Read an array, or a .npz whose members are sequences, unless its only one has 3+ axes."""
    try:
        stored = np.load(path)
        if not isinstance(stored, np.ndarray):
            with stored as members:
                stored = dict(members)
            if len(stored) == 1 and all(array.ndim > 2 for array in stored.values()):
                (stored,) = stored.values()
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise DGIError(f"{path} does not hold arrays of numbers: {error}") from error
    return as_sequences(stored)


def _joined(files: dict[str, Sequences]) -> Sequences:
    """Join the sequences of several files, with their channels in the order of the first."""
    first_name, first = next(iter(files.items()))
    ids = []
    arrays = []
    rates = []
    for name, sequences in files.items():
        channels = sequences.channels or []
        odd = sorted({*channels} ^ {*(first.channels or [])})
        if odd:
            raise DGIError(f"of {first_name} and {name}, only one has the columns {few(odd)}")
        if (sequences.rates is None) != (first.rates is None):
            raise DGIError(f"of {first_name} and {name}, only one is audio")
        ids += [name] if len(sequences) == 1 else [f"{name}:{key}" for key in sequences.ids]
        order = [*map(channels.index, first.channels or [])]
        arrays += [array[:, order] for array in sequences.arrays] if order else sequences.arrays
        rates += sequences.rates or []
    joined = Sequences(arrays, ids, rate=rates or None, channels=first.channels)
    joined.keys = first.keys
    return joined
