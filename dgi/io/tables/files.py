"""Opening a file that may be gzipped, as bytes or as text."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shlex import quote
from typing import IO, cast

from dgi.errors import DGIError
from dgi.io.tables.dialect import Dialect
from dgi.memory import require_memory

_READ_BYTES = 1 << 24


def path_of(source: object) -> Path | None:
    """Return the path of a file, or None for a table in memory."""
    return Path(source) if isinstance(source, str | os.PathLike) else None


def is_gzipped(path: Path) -> bool:
    """Tell whether a file's name ends in .gz."""
    return path.suffix.lower() == ".gz"


def extension(path: Path) -> str:
    """Return a file's extension in lower case, from before any .gz."""
    return (path.with_suffix("") if is_gzipped(path) else path).suffix.lower()


def flag(path: Path, option: str, value: object) -> str:
    """Return the flag that sets an option for this file alone."""
    return f"--{option} {quote(f'{path.name}={value}')}"


def either_flag(path: Path, option: str, values: Iterable[str] = ("yes", "no")) -> str:
    """Return such a flag for each of `values`, joined by "or"."""
    return " or ".join(flag(path, option, value) for value in values)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Yield a regular file, open for reading, and unpacked if it is gzipped."""
    path.stat()  # for a plain error about a missing file
    if not path.is_file():
        raise DGIError(f"{path} is not a regular file; a table is read more than once")
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DGIError(f"{path} is damaged or cut off: {error}") from error


def read_bytes(path: Path, growth: int) -> bytes:
    """Return all of a file, unless memory lacks the `growth` times its size that parsing takes."""
    chunks: list[bytes] = []
    with open_bytes(path) as file:
        while chunk := file.read(_READ_BYTES):
            chunks.append(chunk)
            size = max(len(chunks) * _READ_BYTES - _READ_BYTES, path.stat().st_size)
            require_memory(growth * size, f"reading {path}", "save it as CSV, for dgi convert")
    return b"".join(chunks)


def encoding_of(path: Path, dialect: Dialect) -> str:
    """Return the user's choice, or else the Unicode encoding that the file starts in."""
    with open_bytes(path) as file:
        return dialect.encoding or json.detect_encoding(file.read(4))


@contextmanager
def open_text(path: Path, dialect: Dialect) -> Iterator[IO[str]]:
    """Yield a file as text, with its line ends as they are."""
    encoding = encoding_of(path, dialect)
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding, newline="") as text:
            yield text
    except UnicodeError as error:
        raise DGIError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text; save it as UTF-8, or "
            f"name its encoding, as in {flag(path, 'encoding', 'cp1252')}"
        ) from error
