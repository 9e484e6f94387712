"""Numbers with either decimal mark, grouped digits and a unit."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.features.cells import flags, is_text, matches, refuse, without_blanks

_SPACES = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_SIGN = "[-+\N{MINUS SIGN}]?"
_CURRENCIES = "$€£¥₹"


def _written(mark: str, group: str) -> str:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_SPACES}][0-9]{{3}})+"
    return rf"{_SIGN}(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE]{_SIGN}[0-9]+)?"


_WITH_MARK = {".": _written(".", ","), ",": _written(",", ".")}
NUMBER = "|".join(_WITH_MARK.values())
_UNIT = rf"\s*[%{_CURRENCIES}]|\s*[°µa-zA-Z][a-zA-Z/²³]{{0,7}}"
_QUANTITY = re.compile(rf"(?:{_SIGN}([{_CURRENCIES}]\s*))?(?:{NUMBER})({_UNIT})?")


def decimal_marks(texts: pa.Array) -> str:
    """The marks that some text could have been written with alone: "", ".", "," or ".,"."""
    point, comma = (matches(texts, pattern) for pattern in _WITH_MARK.values())
    return "." * bool((point & ~comma).any()) + "," * bool((comma & ~point).any())


def without_unit(texts: pa.Array) -> tuple[pa.Array, str]:
    """Take off a currency sign or a unit, if every text has the same one."""
    first = pc.min(texts).as_py()
    found = _QUANTITY.fullmatch(first or "")
    before, after = (part.strip() for part in found.groups("")) if found else ("", "")
    if not (before or after):
        return texts, ""
    pattern = rf"^({_SIGN}){re.escape(before)} *(.*?) *{re.escape(after)}$"
    if not pc.all(pc.match_substring_regex(texts, pattern)).as_py():
        return texts, ""
    return pc.replace_substring_regex(texts, pattern, r"\1\2"), before + after


def plain_numbers(cells: pa.Array, decimal: str | None) -> pa.Array | None:
    """The cells as floats if Arrow can read them as they are, which is by far the fastest way."""
    if is_text(cells) and decimal in (",", "?") and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    if pa.types.is_duration(cells.type):
        return pc.divide(
            cells.cast(pa.duration("us"), safe=False)
            .cast(pa.int64())
            .cast(pa.float64(), safe=False),
            1e6,
        )
    try:
        # A cast that fails still goes through every cell, and slowly.
        cells[:16].cast(pa.float64(), safe=False)
        return cells.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        return None


def numbers(cells: pa.Array, decimal: str | None = None, advice: str = "") -> NDArray[np.float64]:
    """NaN for a blank. `decimal`, as in `Column`, settles only what the column leaves open."""
    floats = plain_numbers(cells, decimal)
    if floats is None:
        texts = without_blanks(cells)
        if (floats := plain_numbers(texts, decimal)) is None:
            floats = _written_numbers(cells, texts, decimal, advice)
    values: NDArray[np.float64] = floats.to_numpy(zero_copy_only=False)
    refuse(cells, np.isinf(values), f"is not a finite number{advice}")
    return values


def _written_numbers(
    cells: pa.Array, texts: pa.Array, decimal: str | None, advice: str
) -> pa.Array:
    texts, unit = without_unit(texts)
    point, comma = (matches(texts, pattern) for pattern in _WITH_MARK.values())
    filled = flags(texts.is_valid())
    refuse(cells, filled & ~point & ~comma, f"is not a number{advice}")
    if (point != comma).any():
        decimal = "." if point.sum() >= comma.sum() else ","
        other = f"has another decimal mark than the rest of its column{advice}"
        refuse(cells, filled & ~(point if decimal == "." else comma), other)
    elif decimal not in _WITH_MARK:
        unclear = pc.match_substring_regex(texts, "[.,]" if decimal else ",")
        refuse(cells, unclear, "has either thousands or three decimals", "decimal")
    grouping = "." if decimal == "," else ","
    for old, new in ((f"[{grouping}{_SPACES}]", ""), (",", "."), ("\N{MINUS SIGN}", "-")):
        texts = pc.replace_substring_regex(texts, old, new)
    return pc.divide(texts.cast(pa.float64()), 100.0 if unit == "%" else 1.0)
