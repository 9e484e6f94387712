"""An edge table's columns as numbers that can be summed up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dgi.errors import DGIError
from dgi.features import Attributes, CellError, Encoding, Field
from dgi.graph.edge_rows import EdgeRows
from dgi.matrices import as_array
from dgi.typing import Floats, Integers, Record

_SAMPLED_ROWS = 100_000
# Of a category, tags or text, only so many of the most common values are counted.
MAX_TOKENS = 32


class Values(NamedTuple):
    """What each row adds to its ends."""

    averaged: Floats  # [rows, features]: first the numbers on a signed log scale, then all others
    amounts: Floats  # [rows, numbers]: the numbers in units of their usual size
    times: Floats  # [rows]; zeros if there are none, and NaN where one is blank


@dataclass(frozen=True)
class EdgeColumns:
    """Reads a number x as (asinh(x / size) - centre) / spread, and other features as they are.

    A date other than the `time` counts from the row's time.
    """

    encoding: Encoding
    time: Field | None
    sizes: tuple[float, ...] = ()
    centres: tuple[float, ...] = ()
    spreads: tuple[float, ...] = ()

    @classmethod
    def fit(cls, parts: Sequence[EdgeRows]) -> EdgeColumns:
        """Fit to a sample from all parts of one table."""
        share = min(_SAMPLED_ROWS / max(sum(len(part.relations) for part in parts), 1), 1)
        random = np.random.default_rng(0)
        chosen = [np.flatnonzero(random.random(len(part.relations)) < share) for part in parts]
        pairs = list(zip(parts, chosen, strict=True))
        sample = Attributes.joined([part.attributes.take(rows) for part, rows in pairs])
        with _locating_errors(parts[0].table, np.concatenate([p.places[r] for p, r in pairs])):
            fields = Encoding.fit(sample)[0].fields
        time = next((f for f in fields if f.name == parts[0].time and _is_number(f)), None)
        others = [replace(f, tokens=f.tokens[:MAX_TOKENS]) for f in fields if f is not time]
        # With its flag for blanks, a blank time can be told from the mean that fills it.
        columns = cls(Encoding(tuple(others)), time and replace(time, blanks=1))
        numbers = columns._split(sample)[0]
        sizes = np.array([np.median(abs(x[x != 0])) if x.any() else 1 for x in numbers.T])
        logs = np.arcsinh(numbers / sizes)
        spreads = np.where(logs.std(0) > 1e-12, logs.std(0), 1)
        measures = (tuple(values.tolist()) for values in (sizes, logs.mean(0), spreads))
        return cls(columns.encoding, columns.time, *measures)

    @property
    def numbers(self) -> list[str]:
        """The names of the columns that are numbers or dates."""
        return [field.name for field in self.encoding.used if _is_number(field)]

    @property
    def features(self) -> list[str]:
        """The name of each column of `Values.averaged`."""
        numbers = self.numbers
        return numbers + [name for name in self.encoding.feature_names if name not in numbers]

    @property
    def names(self) -> list[str]:
        """The columns that it reads."""
        return self.encoding.names + ([self.time.name] if self.time else [])

    def read(self, rows: EdgeRows) -> Values:
        """Return the values of these rows."""
        with _locating_errors(rows.table, rows.places):
            numbers, others, times = self._split(rows.attributes)
        amounts = numbers / self.sizes
        logs = (np.arcsinh(amounts) - self.centres) / self.spreads
        return Values(np.hstack([logs, others]), amounts, times)

    def to_json(self) -> Record:
        """Return what a model file keeps."""
        time = Encoding((self.time,) if self.time else ())
        return vars(self) | {"encoding": self.encoding.to_json(), "time": time.to_json()}

    @classmethod
    def from_json(cls, record: Record) -> EdgeColumns:
        """Undo `to_json`."""
        time = next(iter(Encoding.from_json(record["time"]).fields), None)
        measures = (tuple(record[key]) for key in ("sizes", "centres", "spreads"))
        return cls(Encoding.from_json(record["encoding"]), time, *measures)

    def _split(self, attributes: Attributes) -> tuple[Floats, Floats, Floats]:
        """Return the numbers, the other features and the times."""
        times = np.zeros(attributes.rows)
        if self.time:
            times, is_blank = as_array(Encoding((self.time,)).apply(attributes, "edges")).T
            times = np.where(is_blank, np.nan, times)
        table = as_array(self.encoding.apply(attributes, "edges", quiet=True)).astype(float)
        is_number = np.zeros(table.shape[1], bool)
        for field, span in self.encoding.spans().items():
            is_number[span.start] = _is_number(field)
            if field.kind.startswith("date") and self.time and self.time.kind.startswith("date"):
                table[:, span.start] = np.nan_to_num(table[:, span.start] - times)
        return table[:, is_number], table[:, ~is_number], times


def _is_number(field: Field) -> bool:
    return field.kind == "number" or field.kind.startswith("date")


@contextmanager
def _locating_errors(table: str, places: Integers) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        raise DGIError(f"{table}, row {places[error.row] + 1}: {error}") from None
