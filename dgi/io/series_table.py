"""Series from a table with a row for each step."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from dgi.errors import DGIError, few
from dgi.features.cells import NO, YES, as_text, booleans, matches, refuse
from dgi.features.dates import DATE, is_date, seconds
from dgi.features.numbers import numbers
from dgi.io.tables import Chunk, Grid, Table, roles
from dgi.io.tables.header import find_table
from dgi.io.tables.roles import Name
from dgi.sequences import Framing, Sequences
from dgi.typing import Floats, Integers

log = logging.getLogger(__name__)

_WHOLE = r"-?\d+(\.0*(e\+\d+)?)?"
_MANY_CHANNELS = 14
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?"


class SeriesColumns(NamedTuple):
    """What the user said, and how a model's own tables were read."""

    id: Name | None = None
    time: Name | None = None
    exclude: Sequence[Name] = ()
    types: Mapping[Name, str] = {}
    like: Framing | None = None
    rows: str | None = None  # what each row is: "steps" or "series"


def series_of(file: Grid | Table, chosen: SeriesColumns) -> Sequences:
    """Return a series for each id, with its rows in the order of their times or of the table."""
    known = (chosen.like and chosen.like.channels) or []
    keys = (chosen.like and chosen.like.keys) or [None, None]
    named = [name for name in (chosen.id, chosen.time, *chosen.exclude, *keys) if name is not None]
    table = find_table(file, [*named, *known, *roles.TIMES])
    chunk = table.whole
    if chosen.rows == "series":
        return _row_by_row(chunk, chosen)
    if chosen.rows is None and not known and _may_have_series_in_rows(chunk):
        raise DGIError(
            f"{table.path} may have a class and then a series in each row; pass --rows series "
            "--exclude 0 if so, or --rows steps if its columns are channels"
        )
    key, given_time = (
        roles.find_column(table, old) if new is None else new
        for new, old in zip(chosen[:2], keys, strict=True)
    )
    key, time, channels = roles.series_columns(chunk, key, given_time, chosen.exclude, known)
    clocks = [name for name in (time, *channels) if name and _starts_like(chunk, name, _CLOCK)]
    dates = [name for name in (time, *channels) if name and _holds_dates(chunk, name)]
    if time in clocks or (time in dates and clocks):  # a day and its time, in two columns
        time = dates[0] if dates else None
        channels = [name for name in channels if name not in (time, clocks[0])]
    if not (len(chunk) and channels):
        raise DGIError(f"{table.path} needs rows, and a column of numbers besides ids and times")
    values = np.stack([_channel(chunk, name) for name in channels], 1)
    ids = [table.path.name]
    owners = np.zeros(len(chunk), int)  # each row's series
    if key is not None:
        coded = chunk.ids(key).dictionary_encode()
        ids = coded.dictionary.to_pylist()
        owners = coded.indices.to_numpy()
        if len(ids) == len(chunk) > 2:
            raise DGIError(
                f"{table.path}: each row has its own {key!r}, so it names no series; --exclude it"
            )
    order: Integers = owners.argsort(kind="stable")
    if time is not None:
        types = {roles.column(table, name): kind for name, kind in chosen.types.items()}
        times = _times(chunk, time, types.get(time, "date"))
        if clocks:
            times = times + _clock(chunk, clocks[0])
        sure = given_time is not None or len(time) != 1  # a column t need not be the time
        order = _in_time(chunk, time, times, owners, sure)
    message = "%s: series by %r, ordered by %r, with the channels %s"
    log.info(message, table.path, key or "file", time or "row", few(channels, 12))
    arrays = np.split(values[order], np.bincount(owners).cumsum()[:-1])
    sequences = Sequences(arrays, ids, channels=channels)
    sequences.keys = [key, time]
    return sequences


def _may_have_series_in_rows(chunk: Chunk) -> bool:
    """Tell whether a table is laid out as those of the UCR archive are."""
    names = chunk.table.names
    if chunk.table.has_header or len(names) <= _MANY_CHANNELS:
        return False
    classes = as_text(chunk.cells(names[0]))
    return bool(matches(classes, _WHOLE).all() and not matches(chunk.cells(names[1]), _WHOLE).all())


def _row_by_row(chunk: Chunk, chosen: SeriesColumns) -> Sequences:
    """Return a series of one channel for each row. A short one may end in blanks."""
    table = chunk.table
    key = None if chosen.id is None else roles.column(table, chosen.id)
    taken = {key, *(roles.column(table, name) for name in chosen.exclude)}
    steps = []
    for name in table.names:
        if name not in taken and not roles.is_row_number(name):
            with chunk.reading(name) as cells:
                steps.append(numbers(cells, table.decimal, "; fix it, or --exclude it").values)
    if not steps:
        raise DGIError(f"{table.path} needs columns of numbers")
    values = np.stack(steps, 1)
    lengths = len(steps) - np.isnan(values[:, ::-1]).argmin(1)
    arrays = [row[:length, None] for row, length in zip(values, lengths, strict=True)]
    return Sequences(arrays, None if key is None else chunk.ids(key).to_pylist())


def _in_time(chunk: Chunk, name: str, times: Floats, owners: Integers, sure: bool) -> Integers:
    """Return the rows by series and time. Unless `sure` to be times, they must be in order."""
    order = np.lexsort((times if sure else np.arange(len(chunk)), owners))
    wrong = np.zeros(len(chunk), bool)
    wrong[order[1:]] = (np.diff(times[order]) <= 0) & (np.diff(owners[order]) == 0)
    problem = "is twice in one series" if sure else "is out of order"
    remedy = (
        f"name its --id-column or --time-column, or go by the rows' order with --exclude {name!r}"
    )
    with chunk.reading(name) as cells:
        refuse(cells, wrong, f"{problem}; {remedy}")
    return order


def _starts_like(chunk: Chunk, name: str, pattern: str) -> bool:
    with chunk.reading(name) as cells:
        return bool(matches(as_text(cells[:1]), pattern).any())


def _holds_dates(chunk: Chunk, name: str) -> bool:
    return is_date(chunk.cells(name)) or _starts_like(chunk, name, DATE)


def _channel(chunk: Chunk, name: str) -> Floats:
    with chunk.reading(name) as cells:
        advice = "; fix it, or name the column with --exclude, --id-column or --time-column"
        if _starts_like(chunk, name, f"{YES}|{NO}"):
            values = booleans(cells)
        else:
            values = numbers(cells, chunk.table.decimal, advice).values
        refuse(cells, np.isnan(values), "is missing; fill it in, or --exclude the column")
        return values


def _times(chunk: Chunk, name: str, date_kind: str) -> Floats:
    with chunk.reading(name) as cells:
        if _holds_dates(chunk, name):
            times = seconds(cells, date_kind, name)
        else:
            times = numbers(cells, chunk.table.decimal, "; times are numbers or dates").values
        refuse(cells, np.isnan(times), "is missing, and every step needs a time")
        return times


def _clock(chunk: Chunk, name: str) -> Floats:
    """Return a column of times of day as seconds since midnight."""
    with chunk.reading(name) as cells:
        texts = as_text(cells)
        refuse(cells, ~matches(texts, _CLOCK), "is not a time of day")
        return seconds(pc.utf8_replace_slice(texts, 0, 0, "1970-01-01 "), "date", name)
