"""Series from a table with a row for each step."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.features.cells import as_text, matches, refuse
from dgi.features.dates import DATE, is_date, seconds
from dgi.features.numbers import numbers
from dgi.io import header, meaning
from dgi.io.meaning import Name
from dgi.io.tables import Part, Table
from dgi.sequences import Sequences

log = logging.getLogger(__name__)


class SeriesColumns(NamedTuple):
    id: Name | None
    time: Name | None
    exclude: Sequence[Name]


def series_of(table: Table, chosen: SeriesColumns) -> Sequences:
    """Rows with one id are a series, in the order of their times or else of the table."""
    named = [name for name in (chosen.id, chosen.time, *chosen.exclude) if name is not None]
    header.settle(table, [*named, *meaning.TIMES], 1, None)
    part = next(table.parts(whole=True))
    key, time, channels = meaning.series_columns(part, *chosen)
    if not (len(part) and channels):
        raise DGIError(f"{table.path} needs rows, and a column of numbers besides ids and times")
    values = np.stack([_channel(part, name) for name in channels], 1)
    ids, owners = [table.path.name], np.zeros(len(part), int)
    if key is not None:
        coded = part.ids(key).dictionary_encode()
        ids, owners = coded.dictionary.to_pylist(), coded.indices.to_numpy()
    times = np.arange(len(part)) if time is None else _times(part, time)
    order = np.lexsort((times, owners))
    if time is not None:
        repeated = np.zeros(len(part), bool)
        repeated[order[1:]] = (np.diff(times[order]) == 0) & (np.diff(owners[order]) == 0)
        with part.reading(time) as cells:
            refuse(cells, repeated, "is twice in one series; name its --id-column or --time-column")
    message = "%s: series by %r, ordered by %r, with the channels %s"
    log.info(message, table.path, key or "file", time or "row", few(channels))
    arrays = np.split(values[order], np.bincount(owners).cumsum()[:-1])
    return Sequences(arrays, ids, channels=channels)


def _channel(part: Part, name: str) -> NDArray[Any]:
    with part.reading(name) as cells:
        advice = "; fix it, or name the column with --exclude, --id-column or --time-column"
        values = numbers(cells, part.table.decimal, advice).values
        refuse(cells, np.isnan(values), "is missing; fill it in, or --exclude the column")
        return values


def _times(part: Part, name: str) -> NDArray[Any]:
    with part.reading(name) as cells:
        if is_date(cells) or matches(as_text(cells[:1]), DATE).all():
            times = seconds(cells, "date", name)
        else:
            times = numbers(cells, part.table.decimal, "; times are numbers or dates").values
        refuse(cells, np.isnan(times), "is missing, and every step needs a time")
        return times
