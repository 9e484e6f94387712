"""The fitted way from columns to numbers, which a model saves and applies to later tables."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.errors import DGIError, few, require_unchanged
from dgi.features.attributes import Attributes, Column, find_name
from dgi.features.cells import CellError, booleans, flags, in_column, refuse
from dgi.features.dates import date_kind, seconds
from dgi.features.kinds import MAX_CATEGORIES, VECTOR_SEPARATOR, holds_float_lists, infer_kind
from dgi.features.numbers import Numbers, numbers, plain_numbers
from dgi.features.sentences import sentence_vectors, text_fingerprint
from dgi.features.tokens import flag_matrix, pieces, tokens, vocabulary
from dgi.matrices import side_by_side
from dgi.typing import Features, Record

log = logging.getLogger(__name__)

MAX_WORDS = 8192
_ROWS_WORTH_THREADS = 10_000
# A column so named holds what is to be predicted or, in Gephi's files, a name to display.
LABEL_NAMES = ("label", "labels", "class")
_FLAGGED = ("category", "tags", "text")


@dataclass(frozen=True)
class Field:
    """How one column is encoded.

    A number, boolean or date is one feature, with `fill` for a blank; if the fitted table had
    blanks, a second one flags them. `unit` and `decimal` say how its numbers were written.
    Categories, tags and text have a flag for each of `tokens`.
    A vector, or text through the sentence encoder `model`, has `width` features. `fingerprint` is
    that model's `text_fingerprint`.
    """

    name: str
    kind: str
    fill: float = 0.0
    blanks: int = 0
    unit: str = ""
    decimal: str | None = None
    tokens: tuple[str, ...] = ()
    width: int = 0
    model: str | None = None
    fingerprint: tuple[float, ...] = ()
    node_type: str | None = None  # in a typed graph, the type whose column it is

    @property
    def title(self) -> str:
        """The column's name, after that of any type."""
        return self.name if self.node_type is None else f"{self.node_type}.{self.name}"

    @property
    def feature_names(self) -> list[str]:
        """The name of each feature that the column becomes."""
        if self.width:
            return [f"{self.title}[{place}]" for place in range(self.width)]
        if self.kind in (*_FLAGGED, "unused"):
            return [f"{self.title}={token}" for token in self.tokens]
        return [self.title, f"{self.title} is blank"] if self.blanks else [self.title]

    @property
    def description(self) -> str:
        """The kind and its size, as in "category (12 values)"."""
        if self.width:
            return f"{self.kind} ({self.model or f'{self.width:,} wide'})"
        if self.kind in _FLAGGED:
            noun = "words" if self.kind == "text" else "values"
            return f"{self.kind} ({len(self.tokens):,} {noun})"
        return f"{self.kind} ({self.blanks:,} blank)" if self.blanks else self.kind


@dataclass(frozen=True)
class Encoding:
    """A `Field` for each column of the table that it was fitted to."""

    fields: tuple[Field, ...]

    @classmethod
    def fit(cls, attributes: Attributes, with_labels: bool = False) -> tuple[Encoding, Features]:
        """Return the encoding that suits these columns, and their features, [rows, features]."""
        fields = []
        blocks = []
        for node_type in attributes.types.names if attributes.types else [None]:
            fit_column = partial(_Part(attributes, node_type).fitted, with_labels=with_labels)
            # Arrow parses outside the interpreter's lock. A text model has threads of its own.
            alone = attributes.text_model or attributes.rows < _ROWS_WORTH_THREADS
            with ThreadPoolExecutor(pa.cpu_count()) as pool:
                found = list((map if alone else pool.map)(fit_column, attributes.columns))
            for field, block in filter(None, found):
                fields.append(field)
                blocks.append(block)
        return cls(tuple(fields)), side_by_side(blocks, attributes.rows)

    def apply(self, attributes: Attributes, of: str = "nodes", quiet: bool = False) -> Features:
        """Return [rows, features]. Columns go by name; extra ones and new tokens are ignored.

        Errors call the rows `of`. Unless `quiet`, new categories are counted in a warning.
        """
        types = {field.node_type for field in self.used}
        if attributes.types is None and types - {None}:
            raise DGIError(f"the model reads nodes by their types, {few(sorted(map(str, types)))}")
        parts = {node_type: _Part(attributes, node_type) for node_type in types}
        found = {field.name: find_name(field.name, attributes.columns) for field in self.used}
        needed = (field.name for field in self.used if parts[field.node_type].count)
        missing = dict.fromkeys(name for name in needed if found[name] is None)
        if missing:
            advice = "; pass their table with --nodes" if of == "nodes" else ""
            raise DGIError(f"the {of} lack columns that the model reads: {few(missing)}{advice}")
        blocks: list[Features] = []
        for field in self.used:
            part = parts[field.node_type]
            name = found[field.name]
            if name is None or not part.count:
                blocks.append(sp.csr_array((attributes.rows, len(field.feature_names))))
                continue
            with part.reading(name):
                blocks.append(part.spread(_encoded(field, part.column(name), quiet)))
        return side_by_side(blocks, attributes.rows)

    @property
    def used(self) -> list[Field]:
        """The fields that give features."""
        return [field for field in self.fields if field.kind != "unused"]

    @property
    def names(self) -> list[str]:
        """The columns that it reads."""
        return [*dict.fromkeys(field.name for field in self.used)]

    @property
    def feature_names(self) -> list[str]:
        """The name of each feature, in order."""
        return [name for field in self.fields for name in field.feature_names]

    @property
    def owners(self) -> list[str | None]:
        """The type of node that each feature belongs to, or None if it belongs to all."""
        return [field.node_type for field in self.fields for _ in field.feature_names]

    @property
    def fills(self) -> list[float]:
        """A neutral value for each feature."""
        names = ((field, name) for field in self.fields for name in field.feature_names)
        return [field.fill if name == field.title else 0.0 for field, name in names]

    @property
    def plain(self) -> bool:
        """Whether the features are the cells themselves, whatever rows it was fitted to."""
        as_they_are = ("number", "boolean", "date", "vector")
        return all(field.kind in as_they_are and not field.blanks for field in self.used)

    def spans(self) -> dict[Field, slice]:
        """Return the features that each used field gives."""
        ends = np.cumsum([0, *(len(field.feature_names) for field in self.used)]).tolist()
        return dict(zip(self.used, map(slice, ends[:-1], ends[1:], strict=True), strict=True))

    def describe(self) -> list[str]:
        """Return a line for each way in which columns are read."""
        groups: dict[str, list[str]] = {}
        for field in self.fields:
            groups.setdefault(field.description, []).append(field.title)
        return [f"{description}: {few(names, 12)}" for description, names in groups.items()]

    def to_json(self) -> list[Record]:
        """Return a record of each field. Stored files call the fingerprint "mark"."""
        records = [asdict(field) for field in self.fields]
        for record in records:
            record["mark"] = record.pop("fingerprint")
        return records

    @classmethod
    def from_json(cls, records: Sequence[Record]) -> Encoding:
        """Undo `to_json`."""
        fields = []
        for record in map(dict, records):
            known = tuple(record.pop("tokens", ()))
            fingerprint = tuple(record.pop("mark", ()))
            fields.append(Field(**record, tokens=known, fingerprint=fingerprint))
        return cls(tuple(fields))


class _Part:
    """The rows of one type of node, or all rows for the type None."""

    def __init__(self, attributes: Attributes, node_type: str | None) -> None:
        self.attributes = attributes
        self.node_type = node_type
        self.rows = None
        if node_type is not None and attributes.types is not None:
            self.rows = np.flatnonzero(attributes.types.flags(node_type))
        self.count = attributes.rows if self.rows is None else len(self.rows)
        if self.count == attributes.rows:
            self.rows = None
            self.count = self.count or 1  # a table with no rows still needs its columns

    def column(self, name: str) -> Column:
        column = self.attributes.columns[name]
        return column if self.rows is None else column.take(self.rows)

    def fitted(self, name: str, with_labels: bool) -> tuple[Field, Features | None] | None:
        """Return a column's field and features, or None if the column is another type's."""
        column = self.column(name)
        if self.node_type is not None and column.is_empty:
            return None
        if name.casefold() in LABEL_NAMES and not (column.kind or with_labels):
            column = replace(column, kind="unused")
        with self.reading(name):
            field, block = _fitted(name, column, self.attributes.text_model)
        field = replace(field, node_type=self.node_type)
        return field, None if block is None else self.spread(block)

    def spread(self, block: Features) -> Features:
        """Return a block of these rows as one of all rows, with zeros for the others."""
        if self.rows is None:
            return block
        places = np.full(self.attributes.rows, -1)
        places[self.rows] = np.arange(self.count)
        spread: Features = Column(block).take(places).cells
        return spread

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Give an error about a cell its column, and its row among all."""
        try:
            with in_column(name):
                yield
        except CellError as error:
            error.row = error.row if self.rows is None else int(self.rows[error.row])
            raise


def _fitted(name: str, column: Column, text_model: str | None) -> tuple[Field, Features | None]:
    """Return a column's field, and its block of features if it has one."""
    cells = column.cells
    floats = None if column.is_matrix or column.kind else plain_numbers(cells, column.decimal)
    kind = column.kind or infer_kind(name, column, floats)
    if kind == "unused":
        return Field(name, kind), None
    if kind == "text" and text_model:
        block = sentence_vectors(_array(name, column), text_model)
        field = Field(name, kind, width=block.shape[1], model=text_model)
        return replace(field, fingerprint=text_fingerprint(text_model)), block
    if kind == "vector":
        vectors = _vectors(column)
        return Field(name, kind, width=vectors.shape[1]), vectors
    if kind in _FLAGGED:
        found = tokens(_array(name, column), kind)
        # A word of one node alone links it to no other.
        known = vocabulary(found, 2)[:MAX_WORDS] if kind == "text" else vocabulary(found)
        if len(known) > MAX_CATEGORIES:
            raise DGIError(
                f"the column {name!r} has {len(known):,} different values, over the limit of "
                f"{MAX_CATEGORIES:,}; --type {name + '=text'!r} keeps the most common, and "
                "--exclude leaves it out"
            )
        field = Field(name, kind if known else "unused", tokens=tuple(known))
        return field, flag_matrix(found, known, len(cells))
    kind = date_kind(_array(name, column)) if kind == "date" else kind
    read = Numbers(floats.to_numpy(False)) if kind == "number" and floats is not None else None
    if read is None or np.isinf(read.values).any():
        read = _scalars(name, kind, column)
    values = read.values
    filled = values[~np.isnan(values)]
    if not len(filled):
        return Field(name, "unused"), None
    # Clipped, so that a constant stays constant.
    fill = np.clip((filled / len(filled)).sum(), filled.min(), filled.max())
    field = Field(name, kind, float(fill), len(values) - len(filled), read.unit, read.decimal)
    return field, _filled(field, values)


def _encoded(field: Field, column: Column, quiet: bool) -> Features:
    """Return a column's block of features, [rows, features of the field]."""
    if field.width:
        block: Features
        if field.model:
            require_unchanged(field.model, field.fingerprint, text_fingerprint(field.model))
            block = sentence_vectors(_array(field.name, column), field.model)
        else:
            block = _vectors(column, field.width)
        if block.shape[1] != field.width:
            widths = f"{block.shape[1]:,} wide, and the model reads {field.width:,}"
            raise DGIError(f"the vectors of {field.name!r} are {widths}")
        return block
    if field.kind in _FLAGGED:
        found = tokens(_array(field.name, column), field.kind)
        matrix = flag_matrix(found, field.tokens, len(column.cells))
        unknown = len(found.rows) - matrix.nnz
        if field.kind == "category" and unknown and not quiet:
            counts = f"{unknown:,} of {len(found.rows):,}"
            log.warning("%r has values that the model does not know in %s rows", field.name, counts)
        return matrix
    if column.decimal not in (".", ",") and field.decimal:
        column = replace(column, decimal=field.decimal)
    values, unit, _ = _scalars(field.name, field.kind, column)
    clash = unit != field.unit and ("%" in (unit, field.unit) or (unit and field.unit))
    if clash and np.nan_to_num(values).any():
        now, then = (repr(text) if text else "no unit" for text in (unit, field.unit))
        raise DGIError(f"the numbers of {field.name!r} have {now}, and the model's had {then}")
    return _filled(field, values)


def _array(name: str, column: Column) -> pa.Array:
    if column.is_matrix:
        raise DGIError(f"{name!r} is a matrix, which can only be read as vectors")
    return column.cells


def _scalars(name: str, kind: str, column: Column) -> Numbers:
    cells = _array(name, column)
    if kind == "number":
        advice = f"; fix it, or pass --type {name + '=category'!r} or --exclude {name!r}"
        return numbers(cells, column.decimal, advice)
    if kind == "boolean":
        return Numbers(booleans(cells))
    order = column.kind if column.kind in ("date-dmy", "date-mdy") else kind
    return Numbers(seconds(cells, order, name))


def _filled(field: Field, values: NDArray[np.float64]) -> NDArray[np.float64]:
    blank = np.isnan(values)
    values = np.where(blank, field.fill, values) if blank.any() else values
    return np.column_stack([values, blank]) if field.blanks else values[:, None]


def _vectors(column: Column, width: int = 0) -> Features:
    """Return a column of lists as [rows, width]. A row with no list is zeros."""
    if column.is_matrix:
        return column.cells
    cells = column.cells
    if holds_float_lists(cells):
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        values = cells.flatten().to_numpy(zero_copy_only=False)
    else:
        items, rows = pieces(cells, VECTOR_SEPARATOR)
        cut = np.isin(np.arange(len(cells)), rows[flags(pc.equal(items, "..."))])
        refuse(
            cells, cut, "was cut short with ...; write whole lists, or save the table as Parquet"
        )
        filled = ~flags(pc.equal(items, ""))  # a null stays, and is refused below
        rows = rows[filled]
        lengths = np.bincount(rows, minlength=len(cells))
        try:
            values = numbers(items.filter(filled), ".").values
        except CellError as error:
            raise CellError(cells, rows[error.row], "is not a list of numbers") from error
    has_list = lengths > 0
    width = int(lengths[has_list.argmax()]) or width
    refuse(cells, has_list & (lengths != width), f"does not have {width} numbers like the first")
    block = np.zeros((len(cells), width), values.dtype)
    block[has_list] = values.reshape(-1, max(width, 1))
    refuse(cells, ~np.isfinite(block).all(1), "has a number that is blank or not finite")
    return block
