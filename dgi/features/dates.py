"""Dates and times, as seconds since 1970 in UTC."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.features.cells import CellError, flags, matches, refuse, without_blanks

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
# 1.2.10 is a version, so a date with points has two digits throughout or the whole year.
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
_NAMED = rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}[- ]{_MONTH}[-, ]+\d\d(?:\d\d)?|{_MONTH} {_DAY},? \d{{4}})"
_ZONE = r"(?:z|utc|[a-z]{2,3}t|[-+]\d\d:?\d*)"
_TIME = rf"(?:(?:t|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)? ?{_ZONE}?)?"
DATE = rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_YEAR_LAST}|{_NAMED}){_TIME}"

_TWO_PLACES = r"^(\d\d?)[-/.](\d\d?)[-/.]"
_OVER_12 = r"(?:1[3-9]|[23]\d)"
_ORDERS = {"date-dmy": rf"{_OVER_12}[-/.].*|\d\d?\..*", "date-mdy": rf"\d\d?[-/]{_OVER_12}[-/].*"}


def is_date(cells: pa.Array) -> bool:
    """Tell whether the cells have a type of date or timestamp."""
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def date_kind(cells: pa.Array) -> str:
    """Return "date-dmy" or "date-mdy" if the cells show which comes first, or else "date"."""
    if is_date(cells):
        return "date"
    texts = without_blanks(cells)
    year_last = texts.filter(matches(texts, rf"(?:{_YEAR_LAST}){_TIME}"))
    shown = [kind for kind, pattern in _ORDERS.items() if matches(year_last, pattern).any()]
    return shown[0] if shown else "date"


def seconds(cells: pa.Array, kind: str, name: str) -> NDArray[np.float64]:
    """Return the column `name` as seconds, with NaN for a blank. No offset means UTC."""
    if not is_date(cells):
        texts = without_blanks(cells)
        try:
            cells = texts.cast(pa.timestamp("ms"))
        except pa.ArrowInvalid:
            cells = _parsed(cells, texts, date_kind(texts) if kind == "date" else kind, name)
    ticks = cells.cast(pa.timestamp("ms", getattr(cells.type, "tz", None)), safe=False)
    return np.asarray(ticks.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1000)


def _parsed(cells: pa.Array, texts: pa.Array, kind: str, name: str) -> pa.Array:
    """Return timestamps for dates that Arrow cannot read."""
    import pandas as pd

    filled = flags(texts.is_valid())
    no_date = f"is not a date; fix it, or pass --type {name + '=category'!r}"
    refuse(cells, filled & ~matches(texts, DATE), no_date)
    year_last = flags(pc.match_substring_regex(texts, _TWO_PLACES))
    if year_last.any():
        if kind == "date":
            either = " or ".join(f"--type {f'{name}={order}'!r}" for order in _ORDERS)
            problem = f"may start with the day or with the month; pass {either}"
            raise CellError(cells, int(year_last.argmax()), problem)
        day_first = kind == "date-dmy"
        no_month = rf"\d\d?[-/.]{_OVER_12}[-/.].*" if day_first else rf"{_OVER_12}[-/.].*"
        leader = "day" if day_first else "month"
        refuse(cells, year_last & matches(texts, no_month), f"does not start with the {leader}")
        # pandas treats its dayfirst as a hint, so it gets the year first. 1969 is POSIX's pivot.
        rest = r"-\2-\1" if day_first else r"-\1-\2"
        for year, century in ((r"(\d{4})", ""), (r"(69|[7-9]\d)", "19"), (r"(\d\d)", "20")):
            texts = pc.replace_substring_regex(texts, _TWO_PLACES + year, rf"{century}\3{rest}")
    texts = pc.replace_substring_regex(texts, r"(?i) ?\b[a-z]{2,3}t$", "")  # CST names three zones
    times = pd.to_datetime(texts.to_pandas(), format="mixed", utc=True, errors="coerce")
    refuse(cells, filled & times.isna().to_numpy(), no_date)
    return pa.array(times)
