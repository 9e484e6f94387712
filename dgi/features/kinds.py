"""Telling from its cells what kind of feature a column holds. The rows' order has no effect."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.features.attributes import Column
from dgi.features.cells import NO, YES, is_list, is_text, matches, without_blanks
from dgi.features.dates import DATE, date_kind, is_date
from dgi.features.numbers import NUMBER, plain_numbers, without_unit
from dgi.features.tokens import BRACKETED, pieces, tokens

KINDS = (
    *("number", "boolean", "date", "date-dmy", "date-mdy"),
    *("category", "tags", "text", "vector", "unused"),
)
MAX_CATEGORIES = 50_000
VECTOR_SEPARATOR = r"[\s,;|]+"

# The numbers of such columns name things, and measure nothing.
_CODE_NAMES = re.compile(r"(?i:(.*[\W_])?(id|zip|zipcode|postcode|code))|.*[a-z](Id|ID|Code)")
_COUNT_NAMES = re.compile(r"(?i:(^|[\W_])(of|per|n|num|count|total)[\W_])|[a-z](Of|Per)[A-Z]")
_FLOAT = r"[-+]?\d*\.?\d+(e[-+]?\d+)?"
_FEW_CATEGORIES = 20
_STRAY_SHARE = 0.05
_WORDS_IN_A_NAME = 4


def infer_kind(name: str, column: Column, floats: pa.Array | None) -> str:
    """Return which of `KINDS` a column is. `floats` are its cells, if they are plain numbers."""
    cells = column.cells
    if column.is_matrix:
        return "vector"
    if cells.null_count == len(cells):
        return "unused"
    if is_list(cells):
        return "unused" if cells.type.value_type.num_fields else _list_kind(cells)
    if pa.types.is_boolean(cells.type):
        return "boolean"
    if is_date(cells):
        return "date"
    if pa.types.is_duration(cells.type):
        return "number"
    if floats is not None:
        return _number_kind(name, cells, floats)
    if is_text(cells) or pa.types.is_time(cells.type):
        return _text_kind(name, without_blanks(cells).drop_null())
    return "unused"


def holds_float_lists(cells: pa.Array) -> bool:
    """Tell whether each cell is a list of floats."""
    return is_list(cells) and bool(pa.types.is_floating(cells.type.value_type))


def _number_kind(name: str, cells: pa.Array, floats: pa.Array | None = None) -> str:
    is_code = is_text(cells) and _has_leading_zeros(cells, floats)
    if not is_code and _CODE_NAMES.fullmatch(name) and not _COUNT_NAMES.search(name):
        is_code = bool(matches(without_blanks(cells).drop_null(), r"-?\d+(\.0)?").all())
    if not is_code:
        return "number"
    distinct = pc.count_distinct(cells).as_py()
    return "category" if distinct <= min(len(cells) / 2, MAX_CATEGORIES) else "unused"


def _has_leading_zeros(texts: pa.Array, floats: pa.Array | None) -> bool:
    """Tell whether numbers are padded as postcodes are. Two digits, as in a month, do not count."""
    if floats is not None:  # only whole numbers can be, and looking at text is slow
        values = floats.to_numpy(zero_copy_only=False)
        whole = np.flatnonzero(values == np.floor(values))
        if not len(whole):
            return False
        texts = texts.take(whole) if 2 * len(whole) < len(texts) else texts
    is_long = pc.greater(pc.binary_length(texts), 2)
    padded = texts.filter(pc.and_(pc.starts_with(texts, "0"), is_long))
    return bool(len(padded) and pc.any(pc.ascii_is_decimal(padded)).as_py())


def _list_kind(cells: pa.Array) -> str:
    """Lists of one length are vectors if they have fractions or repeats, and otherwise tags."""
    if holds_float_lists(cells):
        return "vector"
    items, rows = pieces(cells, VECTOR_SEPARATOR)
    if pc.any(pc.equal(items, "...")).as_py():  # NumPy cut them short, which reading reports
        numeric = plain_numbers(items.filter(pc.not_equal(items, "...")), None) is not None
        return "vector" if numeric else "tags"
    lengths = pc.value_counts(pa.array(rows)).field("counts").unique()
    if len(lengths) != 1 or plain_numbers(items, None) is None:
        return "tags"
    if pc.any(pc.match_substring(items, ".")).as_py():
        return "vector"
    pairs = pa.table({"row": rows, "item": items}).group_by(["row", "item"]).aggregate([])
    return "vector" if len(pairs) < (1 - _STRAY_SHARE) * len(items) else "tags"


def _text_kind(name: str, texts: pa.Array) -> str:
    distinct = texts.unique()
    if not len(distinct):
        return "unused"
    if matches(distinct, f"{YES}|{NO}").all():
        return "boolean"
    if matches(distinct, BRACKETED).all():
        return _list_kind(texts)
    repeats = len(distinct) <= min(_FEW_CATEGORIES, len(texts) / 3)
    bare, unit = without_unit(distinct)
    numeric = matches(bare, f"{NUMBER}|[-+]?inf(inity)?")
    listed = ~numeric & matches(distinct, r"\d+( ?[,;|] ?\d+)+")
    # A few strays among numbers or dates are mistakes, which reading the column then reports.
    strays = 0 if repeats else min(max(2, _STRAY_SHARE * len(distinct)), (len(distinct) - 1) / 2)
    if ((~numeric).sum() <= strays or (unit and not repeats)) and not listed.any():
        return _number_kind(name, texts)
    floats = rf"{_FLOAT}({VECTOR_SEPARATOR}{_FLOAT})+"
    if matches(distinct, floats).all() and _list_kind(distinct) == "vector":
        return "vector"
    if (~matches(distinct, DATE)).sum() <= strays:
        return date_kind(distinct)
    if _are_tags(texts, distinct):
        return "tags"
    prose = len(tokens(distinct, "text").texts) > _WORDS_IN_A_NAME * len(distinct)
    few = len(distinct) <= min(max(_FEW_CATEGORIES, len(texts) / 2), MAX_CATEGORIES)
    return "category" if repeats or (few and not prose) else "text"


def _are_tags(texts: pa.Array, distinct: pa.Array) -> bool:
    """Tell whether texts are short pieces between separators, which recur from list to list."""
    if matches(distinct, ".*[,;|].*").mean() < 0.2:
        return False
    found = tokens(distinct, "tags").texts
    if len(tokens(found, "text").texts) > (_WORDS_IN_A_NAME - 1) * len(found):
        return False
    return len(found.unique()) <= 0.75 * len(found) or bool(matches(texts, ".*[|].*").any())
