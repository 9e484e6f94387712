"""Tables whose rows are mappings: JSON, JSON Lines, and the attributes in graph files."""

import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from dgi.errors import DGIError
from dgi.features.cells import as_cells
from dgi.io.tables.dialect import Dialect
from dgi.io.tables.files import extension, read_text
from dgi.io.tables.table import MAX_COLUMNS, MemoryTable
from dgi.memory import require_memory

_BYTES_PER_JSON_BYTE = 20
# Numbers stay as they are written: Arrow's reader would round long ids, and make dates of others.
_AS_WRITTEN: dict[str, Any] = {"parse_int": str, "parse_float": str, "parse_constant": str}


def from_records(
    path: Path, records: Sequence[Mapping[str, Any]], place: Callable[[int], str]
) -> MemoryTable:
    """Return a table of text, or lists of text. `place` says where a row is, for errors."""
    names = [*dict.fromkeys(chain.from_iterable(records))]
    if len(names) > MAX_COLUMNS:
        raise DGIError(f"{path} has over {MAX_COLUMNS:,} different keys; list tags under one key")
    require_memory(16 * len(names) * len(records), f"reading {path}", "list tags under one key")
    columns = {str(name): as_cells([record.get(name) for record in records]) for name in names}
    table = MemoryTable(path, pa.table(columns), place)
    table.decimal = "."
    return table


def read_json(path: Path, dialect: Dialect) -> MemoryTable:
    """Read objects, one a line or in a list, or a map from an id to its tags or to an object."""
    text = read_text(path, dialect, _BYTES_PER_JSON_BYTE)
    lines = enumerate(io.StringIO(text, newline=""), 1)
    filled = [(number, line) for number, line in lines if line.strip()]
    if not filled:
        raise DGIError(f"{path} is empty")
    one_a_line = len(filled) > 1 and all(line.startswith("{") for _, line in filled[:2])
    if extension(path) != ".json" or one_a_line:
        decoder = json.JSONDecoder(**_AS_WRITTEN)
        places = [number for number, _ in filled]
        try:  # one call is several times faster, but cannot name a line
            records = decoder.decode(f"[{','.join(line for _, line in filled)}]")
        except ValueError, RecursionError:
            records = []
        if len(records) != len(filled):
            records = [_parsed(path, decoder, line, number) for number, line in filled]
    else:
        decoder = json.JSONDecoder(object_pairs_hook=_Pairs, **_AS_WRITTEN)
        records = _as_records(path, _parsed(path, decoder, text, 1))
        places = None

    def place(row: int) -> str:
        return f"entry {row + 1}" if places is None else f"line {places[row]}"

    stray = next((row for row, record in enumerate(records) if not isinstance(record, dict)), None)
    if stray is not None:
        raise DGIError(f'{path}, {place(stray)}: expected an object, such as {{"id": "a", "x": 1}}')
    if {*map(type, chain.from_iterable(map(dict.values, records)))} & {dict, _Pairs}:
        records = [dict(_flat(record)) for record in records]
    table = from_records(path, records, place)
    table.dialect = Dialect(encoding=dialect.encoding)
    return table


class _Pairs(dict[str, Any]):
    """An object that also keeps its repeated keys, which as ids must be reported."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _parsed(path: Path, decoder: json.JSONDecoder, text: str, line: int) -> Any:
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        line += min(error.lineno, text.rstrip().count("\n") + 1) - 1
        raise DGIError(f"{path}, line {line}: not valid JSON ({error.msg})") from error
    except RecursionError as error:
        raise DGIError(f"{path}, line {line}: nested too deeply; flatten it") from error


def _as_records(path: Path, content: Any) -> list[Any]:
    if not isinstance(content, _Pairs):
        return content if isinstance(content, list) else [content]
    if "nodes" in content and content.keys() & {"links", "edges"}:
        raise DGIError(f"{path} is a node-link graph; save it as GraphML, or as two tables")
    inner = [value for value in content.values() if isinstance(value, dict)]
    rows = inner[0] if len(inner) == len(content) > 0 else {}
    numbered = len(rows) > len(inner) and all(map(str.isdecimal, rows))
    if numbered and all(cells.keys() == rows.keys() for cells in inner):
        # pandas' default layout, which has an object for each column.
        return [{"": row} | {name: cells[row] for name, cells in content.items()} for row in rows]
    return [
        {**value, "id": key} if isinstance(value, dict) else {"id": key, "tags": value}
        for key, value in content.pairs
    ]


def _flat(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
