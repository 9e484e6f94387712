"""Cells as people write them: what counts as blank, and yes and no."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.typing import Flags

# Among numbers, dates and booleans only: as a category, NA may be North America.
_BLANKS = (
    *("", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--", "?", "."),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "\N{EM DASH}"),
)
YES = "true|yes|t|y"
NO = "false|no|f|n"
_SHOWN_CHARACTERS = 60
_LISTS = (list, tuple, set, frozenset)


class CellError(DGIError):
    """A cell that cannot be read. Whoever knows the column, and then the file, adds them."""

    def __init__(self, cells: pa.Array, row: int, problem: str, flag: str | None = None) -> None:
        super().__init__()
        self.row = int(row)
        self.value = cells[self.row].as_py()
        self.problem = problem
        self.flag = flag  # the option of its file that would settle it, as in "decimal"
        self.column = ""

    def __str__(self) -> str:
        value = repr("" if self.value is None else self.value)
        value = value if len(value) <= _SHOWN_CHARACTERS else f"{value[:_SHOWN_CHARACTERS]}..."
        return f"{value} in column {self.column!r} {self.problem}"

    def __reduce__(self) -> tuple[object, ...]:
        return DGIError, (str(self),)


@contextmanager
def in_column(name: str) -> Iterator[None]:
    """Add the column's name to any `CellError` that the block raises."""
    try:
        yield
    except CellError as error:
        error.column = name
        raise


def refuse(cells: pa.Array, wrong: pa.Array | Flags, problem: str, flag: str | None = None) -> None:
    """Fail on the first cell that `wrong` flags."""
    wrong = flags(wrong)
    if wrong.any():
        raise CellError(cells, int(wrong.argmax()), problem, flag)


def flags(mask: pa.Array | Flags) -> Flags:
    """Return Arrow's booleans as NumPy's. Null is false."""
    if isinstance(mask, pa.Array):
        mask = mask.fill_null(False).to_numpy(zero_copy_only=False)
    return np.asarray(mask)


def matches(texts: pa.Array, pattern: str) -> Flags:
    """Flag the texts that fit `pattern` from end to end, in any letter case."""
    return flags(pc.match_substring_regex(texts, f"(?is)^(?:{pattern})$"))


def is_filled(texts: pa.Array) -> Flags:
    """Flag the texts that are neither null nor empty."""
    return flags(pc.not_equal(texts, ""))


def is_text(cells: pa.Array) -> bool:
    """Tell whether the cells are strings."""
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_list(cells: pa.Array) -> bool:
    """Tell whether each cell is a list."""
    return isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def as_cells(values: list[Any]) -> pa.Array:
    """Return Python's values as text or, if any is a list or an array, as lists of text."""

    def text(value: object) -> str | None:
        return None if value is None else str(value)

    if {*map(type, values)} == {str}:
        return pa.array(values, pa.large_string())
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if not any(isinstance(value, _LISTS) for value in values):
        return pa.array(map(text, values), pa.large_string())
    lists = (value if value is None or isinstance(value, _LISTS) else [value] for value in values)
    texts = [None if value is None else [*map(text, value)] for value in lists]
    return pa.array(texts, pa.large_list(pa.large_string()))


def as_text(cells: pa.Array, form: str = "NFC") -> pa.Array:
    """Return trimmed text with plain spaces, in one Unicode form, as systems differ on accents."""
    if pa.types.is_floating(cells.type):  # pandas makes floats of whole numbers beside a blank
        cells = pc.if_else(pc.is_nan(cells), None, cells.cast(pa.float64()))
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        digits = cells.cast(pa.int64(), safe=False).cast(pa.large_string())
        return pc.if_else(whole, digits, cells.cast(pa.large_string()))
    try:
        texts = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    except pa.ArrowException as error:
        raise CellError(cells, 0, "cannot be read as text") from error
    content = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    if content.max(initial=0) < 0x80:
        return texts
    return pc.utf8_normalize(pc.replace_substring(texts, "\N{NO-BREAK SPACE}", " "), form)


def without_blanks(cells: pa.Array) -> pa.Array:
    """Return the cells as text, with null for each way to write that there is no value."""
    texts = as_text(cells)
    return pc.if_else(pc.is_in(pc.utf8_lower(texts), pa.array(_BLANKS)), None, texts)


def is_blank(text: str) -> bool:
    """Tell whether a text is a way to write that there is no value."""
    return text.strip().lower() in _BLANKS


def booleans(cells: pa.Array) -> NDArray[np.float64]:
    """Return 1 for yes, 0 for no, and NaN for a blank."""
    texts = without_blanks(cells)
    yes = matches(texts, f"{YES}|1")
    no = matches(texts, f"{NO}|0")
    refuse(cells, flags(texts.is_valid()) & ~yes & ~no, "is neither yes nor no")
    return np.where(yes | no, yes, np.nan)
