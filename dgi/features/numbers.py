"""Numbers with either decimal mark, grouped digits and a unit."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.features.cells import flags, is_text, matches, refuse, without_blanks

_SPACES = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_DASHES = "\N{MINUS SIGN}\N{EN DASH}"
_SIGN = f"[-+{_DASHES}]?"
_CURRENCIES = "$€£¥₹"


def _written(mark: str, group: str) -> str:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_SPACES}][0-9]{{3}})+"
    return rf"{_SIGN}(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE]{_SIGN}[0-9]+)?"


_WITH_MARK = {".": _written(".", ","), ",": _written(",", ".")}
NUMBER = "|".join(_WITH_MARK.values())
_UNIT = rf"\s*[%{_CURRENCIES}]|\s*[°µa-zA-Z][a-zA-Z/²³]{{0,7}}"
_QUANTITY = re.compile(rf"(?:{_SIGN}([{_CURRENCIES}]\s*))?(?:{NUMBER})({_UNIT})?")
_UNIT_SAMPLE = 200


class Numbers(NamedTuple):
    """A column's `values`, with NaN for a blank, and the unit and decimal mark that they had."""

    values: NDArray[np.float64]
    unit: str = ""
    decimal: str | None = None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that some cells must have: ".", ",", "?" for both, or None."""
    texts = pa.array({cell for cell in cells if "." in cell or "," in cell}, pa.large_string())
    point, comma = (matches(texts, pattern) for pattern in _WITH_MARK.values())
    needs_comma = (comma & ~point).any()
    if (point & ~comma).any():
        return "?" if needs_comma else "."
    return "," if needs_comma else None


def without_unit(texts: pa.Array) -> tuple[pa.Array, str]:
    """Take off the currency sign or unit that most distinct texts have. Return texts and unit."""
    distinct = texts.drop_null().unique().sort()
    sample = distinct[:: len(distinct) // _UNIT_SAMPLE + 1].to_pylist()
    quantities = filter(None, map(_QUANTITY.fullmatch, sample))
    units = Counter(tuple(map(_singular, found.groups(""))) for found in quantities)
    del units["", ""]
    (before, after), count = units.most_common(1)[0] if units else (("", ""), 0)
    if 2 * count <= len(sample):
        return texts, ""
    plural = "s?" if len(after) > 2 else ""
    pattern = rf"^({_SIGN}){re.escape(before)} *(.*?) *{re.escape(after)}{plural}$"
    return pc.replace_substring_regex(texts, pattern, r"\1\2"), before + after


def _singular(unit: str) -> str:
    return unit.strip().removesuffix("s") if len(unit.strip()) > 3 else unit.strip()


def plain_numbers(cells: pa.Array, decimal: str | None) -> pa.Array | None:
    """Return floats if Arrow can read the cells as they are, by far the fastest way, or None."""
    if is_text(cells) and decimal in (",", "?") and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    if pa.types.is_duration(cells.type):
        microseconds = cells.cast(pa.duration("us"), safe=False).cast(pa.int64())
        return pc.divide(microseconds.cast(pa.float64(), safe=False), 1e6)
    try:
        # A cast that fails still goes through every cell, and slowly.
        cells[:16].cast(pa.float64(), safe=False)
        return cells.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        return None


def numbers(cells: pa.Array, decimal: str | None = None, advice: str = "") -> Numbers:
    """Read a column's numbers. `decimal`, as in `Column`, settles only what they leave open."""
    floats = plain_numbers(cells, decimal)
    if floats is None:
        texts = without_blanks(cells)
        floats = plain_numbers(texts, decimal)
    if floats is None:
        found = _written_numbers(cells, texts, decimal, advice)
    else:
        found = Numbers(floats.to_numpy(zero_copy_only=False))
    refuse(cells, np.isinf(found.values), f"is not a finite number{advice}")
    return found


def _written_numbers(
    cells: pa.Array, written: pa.Array, decimal: str | None, advice: str
) -> Numbers:
    texts, unit = without_unit(written)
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
    for old, new in ((f"[{grouping}{_SPACES}]", ""), (",", "."), (f"[{_DASHES}]", "-")):
        texts = pc.replace_substring_regex(texts, old, new)
    values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if unit == "%":
        bare = filled & ~flags(pc.ends_with(written, "%")) & (values != 0)
        refuse(cells, bare, f"lacks the % that the rest of its column has{advice}")
    scale = 100 if unit == "%" else 1
    return Numbers(values / scale, unit, decimal if decimal in _WITH_MARK else None)
