"""Opening a file, which may be gzipped or a folder of parts, as bytes or as text."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from shlex import quote
from typing import IO, Any, cast

from dgi.errors import DGIError
from dgi.io.tables.dialect import Dialect
from dgi.memory import require_memory

_READ_BYTES = 1 << 24
_SAMPLED_BYTES = 1 << 17
_PARTS = "part[-.]*"


def path_of(source: object) -> Path | None:
    """Return the path of a file, or None for a table in memory."""
    return Path(source) if isinstance(source, str | os.PathLike) else None


def is_in_parts(path: Path) -> bool:
    """Tell whether `path` is a folder that holds one table, as Spark and Hadoop write it."""
    return path.is_dir() and any(path.glob(_PARTS))


def parts_of(path: Path) -> list[Path]:
    """Return the files that hold a table: a folder's parts that are not empty, or else `path`."""
    parts = sorted(path.glob(_PARTS)) if path.is_dir() else []
    return [part for part in parts if part.stat().st_size] or parts[:1] or [path]


def unpacked_size(path: Path) -> int:
    """Return a table's size in bytes. That of a gzipped file is estimated from its start."""
    total = 0
    for part in parts_of(path):
        size = part.stat().st_size
        total += int(size * _expansion(part)) if is_gzipped(part) and part.is_file() else size
    return total


def _expansion(path: Path) -> float:
    """Return how many bytes each of a gzipped file's first ones unpacks to."""
    with path.open("rb") as file:
        packed = file.read(_SAMPLED_BYTES)
    unpacked = 0
    # The sample is cut off. Any true damage is reported when the file is read.
    with suppress(EOFError, gzip.BadGzipFile, zlib.error), gzip.open(io.BytesIO(packed)) as sample:
        while block := sample.read1():
            unpacked += len(block)
    return unpacked / max(len(packed), 1)


def is_gzipped(path: Path) -> bool:
    """Tell whether a file's name ends in .gz."""
    return path.suffix.lower() == ".gz"


def extension(path: Path) -> str:
    """Return a file's extension in lower case, from before any .gz. A folder has its parts'."""
    path = parts_of(path)[0]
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
    if is_in_parts(path):
        with closing(_blocks(parts_of(path))) as blocks:
            yield io.BufferedReader(_Joined(blocks))
        return
    if not path.is_file():
        raise DGIError(f"{path} is not a regular file; a table is read more than once")
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DGIError(f"{path} is damaged or cut off: {error}") from error


def _blocks(parts: list[Path]) -> Generator[bytes]:
    for part in parts:
        with open_bytes(part) as file:
            yield from iter(partial(file.read, io.DEFAULT_BUFFER_SIZE << 4), b"")
        yield b"\n"


class _Joined(io.RawIOBase):
    """Blocks of bytes as one stream."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._rest = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._rest or next(self._blocks, b"")
        size = min(len(block), len(buffer))
        buffer[:size] = block[:size]
        self._rest = block[size:]
        return size


def read_bytes(path: Path, growth: int) -> bytes:
    """Return all of a file, unless memory lacks the `growth` times its size that parsing takes."""
    chunks: list[bytes] = []
    expected = unpacked_size(path)
    with open_bytes(path) as file:
        while chunk := file.read(_READ_BYTES):
            size = max(len(chunks) * _READ_BYTES, expected)
            require_memory(growth * size, f"reading {path}", "save it as CSV, for dgi convert")
            chunks.append(chunk)
    return b"".join(chunks)


def read_text(path: Path, dialect: Dialect, growth: int) -> str:
    """Do as `read_bytes` does, and return the file as text."""
    with _decoding(path, dialect) as encoding:
        return read_bytes(path, growth).decode(encoding)


def encoding_of(path: Path, dialect: Dialect) -> str:
    """Return the user's choice, or else the Unicode encoding that the file starts in."""
    with open_bytes(path) as file:
        return dialect.encoding or json.detect_encoding(file.read(4))


@contextmanager
def open_text(path: Path, dialect: Dialect) -> Iterator[IO[str]]:
    """Yield a file as text, with its line ends as they are."""
    with (
        _decoding(path, dialect) as encoding,
        open_bytes(path) as file,
        io.TextIOWrapper(file, encoding, newline="") as text,
    ):
        yield text


@contextmanager
def _decoding(path: Path, dialect: Dialect) -> Iterator[str]:
    encoding = encoding_of(path, dialect)
    try:
        yield encoding
    except UnicodeError as error:
        raise DGIError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text; save it as UTF-8, or "
            f"name its encoding, as in {flag(path, 'encoding', 'cp1252')}"
        ) from error
