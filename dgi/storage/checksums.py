"""CRC-32 checksums, by which damage to a stored file is noticed. They do not stop a forger."""

import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.typing import Index, Record

BLOCK_BYTES = 1 << 20
# A mapped array of up to so many bytes is checked whole when it is opened.
SMALL_BYTES = 1 << 26


def record_checksum(record: Record) -> int:
    """Return the checksum of a JSON record, without its key "checksum"."""
    rest = {key: value for key, value in record.items() if key != "checksum"}
    return zlib.crc32(json.dumps(rest).encode())


def as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """Return an array's bytes in row order. It is a view, unless the array has gaps."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class BlockSums:
    """The checksum of each block of some bytes, which may come in pieces of any size."""

    def __init__(self) -> None:
        self.sums: list[int] = []
        self._room = 0  # in the last block

    def add(self, array: NDArray[Any]) -> list[int]:
        """Take the next bytes, and return the checksums so far."""
        content = as_bytes(array)
        while len(content):
            if not self._room:
                self.sums.append(0)
                self._room = BLOCK_BYTES
            piece = content[: self._room]
            self.sums[-1] = zlib.crc32(piece.data, self.sums[-1])
            self._room -= len(piece)
            content = content[len(piece) :]
        return self.sums


class BlockCheck:
    """Compares an array with its `BlockSums`, each block once. `problem` is the error's text."""

    def __init__(self, array: NDArray[Any], sums: Sequence[int], problem: str) -> None:
        self._content = as_bytes(array)
        self._row_bytes = array.nbytes // max(len(array), 1)
        self._rows = len(array)
        self._sums = sums
        self._problem = problem
        self._unchecked = np.ones(len(sums), bool)
        if len(sums) != -(-array.nbytes // BLOCK_BYTES):
            raise DGIError(problem)

    def __call__(self, rows: Index = slice(None)) -> None:
        """Fail if a block that holds any of these rows has changed."""
        if not self._unchecked.any():
            return
        if isinstance(rows, slice):
            starts, stops = np.array([rows.indices(self._rows)[:2]]).T
        else:
            starts = np.asarray(rows, np.int64)
            stops = starts + 1
        size = len(self._sums) + 1
        opened = np.bincount(starts * self._row_bytes // BLOCK_BYTES, minlength=size)
        closed = np.bincount(-(-stops * self._row_bytes // BLOCK_BYTES), minlength=size)
        needed = (opened - closed).cumsum()[:-1] > 0
        for block in np.flatnonzero(needed & self._unchecked).tolist():
            content = self._content[block * BLOCK_BYTES :][:BLOCK_BYTES]
            if zlib.crc32(content.data) != self._sums[block]:
                raise DGIError(self._problem)
            self._unchecked[block] = False
