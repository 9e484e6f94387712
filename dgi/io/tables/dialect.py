"""What a user can say about how one file is written, where the file leaves it open."""

import codecs
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from dgi.errors import DGIError, few, require_known

_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Dialect:
    """How a file is written. None leaves it open. The delimiter " " is any spaces and tabs."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    quotes: bool = True
    comments: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    columns: tuple[str, ...] | None = None  # names in place of the header's; only a plan has them


class DialectKeywords(TypedDict, total=False):
    """A `Dialect` as keywords. Each is one value for every file, or a mapping by file."""

    header: bool | str | Mapping[Any, bool | str] | None
    delimiter: str | Mapping[Any, str] | None
    decimal: str | Mapping[Any, str] | None
    encoding: str | Mapping[Any, str] | None
    quotes: bool | str | Mapping[Any, bool | str] | None
    comments: bool | str | Mapping[Any, bool | str] | None
    skip_rows: int | Mapping[Any, int] | None
    sheet: str | Mapping[Any, str] | None


class Dialects:
    """The dialects of several files, from `DialectKeywords` that name each by path or name."""

    NAMES = tuple(DialectKeywords.__annotations__)

    def __init__(self, options: Mapping[str, Any], sources: Sequence[object]) -> None:
        self._values: dict[str, dict[Path | None, Any]] = {}
        for option, given in options.items():
            require_known("option", option, self.NAMES)
            values = by_file(option, given, sources)
            self._values[option] = {file: _checked(option, value) for file, value in values.items()}

    def of(self, source: object) -> Dialect:
        """Return what was said of one file. A table in memory gets what was said of all."""
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        chosen = {
            option: values.get(path, values.get(None)) for option, values in self._values.items()
        }
        return Dialect(**{option: value for option, value in chosen.items() if value is not None})

    def keywords(self, sources: Collection[Path]) -> dict[str, Any]:
        """Return the options again, for a reader of only these files."""
        kept = {None, *sources}
        by_option = {
            option: {path: value for path, value in values.items() if path in kept}
            for option, values in self._values.items()
        }
        return {option: values for option, values in by_option.items() if values}


def by_file(option: str, given: object, sources: Sequence[object]) -> dict[Path | None, Any]:
    """Return an option's value for each file that it names. The key None stands for all others."""
    paths = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    values: dict[Path | None, Any] = {}
    for file, value in (given if isinstance(given, Mapping) else {None: given}).items():
        meant = [None] if file is None else [p for p in paths if Path(file) in (p, Path(p.name))]
        if not meant:
            known = few([str(path) for path in paths])
            raise DGIError(f"{option} names the file {str(file)!r}, but this reads {known}")
        if value is not None:
            values.update(dict.fromkeys(meant, value))
    return values


def _checked(option: str, value: object) -> bool | int | str:
    text = str(value)
    if option in ("header", "quotes", "comments"):
        return _ANSWERS[require_known(f"answer for {option}:", text.lower(), _ANSWERS)]
    if option == "decimal":
        return require_known("decimal mark", text, [".", ","])
    if option == "delimiter":
        text = _DELIMITERS.get(text, text)
        is_word = len(text) > 1 and any(map(str.isalnum, text))
        if not text or is_word or not text.isascii() or {*text} & {*'"\r\n'}:
            raise DGIError(f"the delimiter must be tab, space or signs such as ::, not {value!r}")
    if option == "skip_rows":
        if not text.isdecimal():
            raise DGIError(f"skip_rows must be a whole number from 0, not {value!r}")
        return int(text)
    if option == "encoding":
        try:
            "".encode(text)
        except LookupError as error:
            raise DGIError(f"unknown encoding {text!r}; try cp1252, say, or utf-16") from error
        return codecs.lookup(text).name.removesuffix("-sig").replace("utf-8", "utf-8-sig")
    return text
