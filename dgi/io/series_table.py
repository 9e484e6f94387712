"""Series from a table with a row for each step."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.features.cells import NO, YES, as_text, booleans, matches, refuse
from dgi.features.dates import DATE, is_date, seconds
from dgi.features.numbers import numbers
from dgi.io.tables import Chunk, Grid, Table, roles
from dgi.io.tables.header import find_table
from dgi.io.tables.roles import Name
from dgi.sequences import Framing, Sequences

log = logging.getLogger(__name__)

_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?"


class SeriesColumns(NamedTuple):
    """What the user said, and how a model's own tables were read."""

    id: Name | None = None
    time: Name | None = None
    exclude: Sequence[Name] = ()
    types: Mapping[Name, str] = {}
    like: Framing | None = None


def series_of(file: Grid | Table, chosen: SeriesColumns) -> Sequences:
    """Rows with one id are a series, in the order of their times or else of the table."""
    known = (chosen.like and chosen.like.channels) or []
    keys = (chosen.like and chosen.like.keys) or [None, None]
    named = [name for name in (chosen.id, chosen.time, *chosen.exclude, *keys) if name is not None]
    table = find_table(file, [*named, *known, *roles.TIMES])
    chunk = table.whole
    key, time = (
        roles.find_column(table, old) if new is None else new
        for new, old in zip(chosen[:2], keys, strict=True)
    )
    key, found, channels = roles.series_columns(chunk, key, time, chosen.exclude, known)
    clocks = [name for name in (found, *channels) if name and _starts_like(chunk, name, _CLOCK)]
    dates = [name for name in (found, *channels) if name and _holds_dates(chunk, name)]
    if found in clocks or (found in dates and clocks):  # a day and its time, in two columns
        found, channels = (
            [*dates, None][0],
            [n for n in channels if n not in (*dates[:1], clocks[0])],
        )
    if not (len(chunk) and channels):
        raise DGIError(f"{table.path} needs rows, and a column of numbers besides ids and times")
    values = np.stack([_channel(chunk, name) for name in channels], 1)
    ids, owners = [table.path.name], np.zeros(len(chunk), int)
    if key is not None:
        coded = chunk.ids(key).dictionary_encode()
        ids, owners = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        if len(ids) == len(chunk) > 2:
            raise DGIError(
                f"{table.path}: each row has its own {key!r}, so it names no series; --exclude it"
            )
    order = owners.argsort(kind="stable")
    if found is not None:
        types = {roles.column(table, name): kind for name, kind in chosen.types.items()}
        times = _times(chunk, found, types.get(found, "date")) + sum(
            _clock(chunk, n) for n in clocks[:1]
        )
        order = _in_time(chunk, found, times, owners, sure=time is not None or len(found) != 1)
    message = "%s: series by %r, ordered by %r, with the channels %s"
    log.info(message, table.path, key or "file", found or "row", few(channels, 12))
    arrays = np.split(values[order], np.bincount(owners).cumsum()[:-1])
    (sequences := Sequences(arrays, ids, channels=channels)).keys = [key, found]
    return sequences


def _in_time(chunk: Chunk, name: str, times: Any, owners: Any, sure: bool) -> NDArray[Any]:
    """Unless `sure` that they are times, as a column t need not be, they must be in order."""
    order, wrong = (
        np.lexsort((times if sure else np.arange(len(chunk)), owners)),
        np.zeros(len(chunk), bool),
    )
    wrong[order[1:]] = (np.diff(times[order]) <= 0) & (np.diff(owners[order]) == 0)
    problem = "is twice in one series" if sure else "is out of order"
    with chunk.reading(name) as cells:
        refuse(cells, wrong, f"{problem}; name its --id-column or --time-column")
    return order


def _starts_like(chunk: Chunk, name: str, pattern: str) -> bool:
    with chunk.reading(name) as cells:
        return bool(matches(as_text(cells[:1]), pattern).any())


def _holds_dates(chunk: Chunk, name: str) -> bool:
    return is_date(chunk.cells(name)) or _starts_like(chunk, name, DATE)


def _channel(chunk: Chunk, name: str) -> NDArray[Any]:
    with chunk.reading(name) as cells:
        advice = "; fix it, or name the column with --exclude, --id-column or --time-column"
        if _starts_like(chunk, name, "|".join((*YES, *NO))):
            values = booleans(cells)
        else:
            values = numbers(cells, chunk.table.decimal, advice).values
        refuse(cells, np.isnan(values), "is missing; fill it in, or --exclude the column")
        return values


def _times(chunk: Chunk, name: str, date_kind: str) -> NDArray[Any]:
    with chunk.reading(name) as cells:
        if _holds_dates(chunk, name):
            times = seconds(cells, date_kind, name)
        else:
            times = numbers(cells, chunk.table.decimal, "; times are numbers or dates").values
        refuse(cells, np.isnan(times), "is missing, and every step needs a time")
        return times


def _clock(chunk: Chunk, name: str) -> NDArray[Any]:
    """Seconds since midnight."""
    with chunk.reading(name) as cells:
        refuse(cells, ~matches(texts := as_text(cells), _CLOCK), "is not a time of day")
        return seconds(pc.utf8_replace_slice(texts, 0, 0, "1970-01-01 "), "date", name)
