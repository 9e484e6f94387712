"""Numbering text ids in the order that they first appear, over any number of calls.

Arrow's `dictionary_encode` would hash all earlier ids again for each chunk of a file, and waits
for memory on every lookup. This table persists, and overlaps the waits of a group of lookups.
"""

import secrets
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dgi.compiled import compiled
from dgi.errors import DGIError
from dgi.memory import require_memory

_GROUP = 128
_SPARSEST = 4
_MAX_IDS = 2**31 - 1


class Numbering:
    """A hash table that gives each new id the next number, from 0."""

    def __init__(self) -> None:
        # No file can be made to collide under a seed that it cannot know. Numbers do not follow it.
        self._seed = np.uint64(secrets.randbits(64))
        self._empty(1024, 16 * 1024)
        self._of_integer = np.empty(0, np.int32)  # the number of the id that reads so, or -1

    def _empty(self, ids: int, size: int) -> None:
        # A slot is 32 bits of the hash above the number plus one. At most half are taken.
        require_memory(2 * (size + 24 * ids), "numbering the ids", "use shorter ones")
        self._slots = np.zeros(2 * ids, np.uint64)
        self._count = 0
        self._ends = np.zeros(ids + 1, np.int64)
        self._bytes = np.empty(size, np.uint8)

    def __len__(self) -> int:
        return self._count

    @property
    def ids(self) -> pa.Array:
        """The ids so far, in the order of their numbers."""
        ends = self._ends[: self._count + 1]
        buffers = map(pa.py_buffer, (ends, self._bytes[: ends[-1]]))
        return pa.LargeStringArray.from_buffers(self._count, *buffers)

    def add(self, ids: pa.Array) -> NDArray[np.int32]:
        """Return the number of each of `ids`, which has no nulls. New ones get the next."""
        if pa.types.is_integer(ids.type) and len(ids):
            values = ids.to_numpy()
            if values.min() >= 0 and values.max() < _SPARSEST * (len(ids) + self._count):
                return self._add_small_integers(values.astype(np.int64, copy=False))
        ids = ids.cast(pa.large_string())
        _, offsets, text = ids.buffers()
        ends = np.frombuffer(offsets, np.int64)[ids.offset : ids.offset + len(ids) + 1]
        content = np.frombuffer(text or b"", np.uint8)
        numbers = np.empty(len(ids), np.int32)
        ends.flags.writeable = content.flags.writeable = False  # one compilation serves both kinds
        done = 0
        while True:
            table = (self._slots, self._ends, self._bytes, self._count, self._seed)
            done, self._count, _ = _number(*table, ends, content, numbers, done)
            if done == len(ids):
                return numbers
            self._grow(int(ends[done + 1] - ends[done]))

    def _add_small_integers(self, values: NDArray[np.integer]) -> NDArray[np.int32]:
        """Look them up by place, so that only a new one is written as text and hashed."""
        lacking = int(values.max()) + 1 - len(self._of_integer)
        if lacking > 0:
            self._of_integer = np.pad(self._of_integer, (0, lacking), constant_values=-1)
        numbers = self._of_integer.take(values)
        is_new = numbers < 0
        if is_new.any():
            new = pa.array(values[is_new]).unique()  # in the order of their first appearance
            self._of_integer[new.to_numpy()] = self.add(new.cast(pa.large_string()))
            numbers = self._of_integer.take(values)
        return numbers

    def _grow(self, length: int) -> None:
        if self._count >= _MAX_IDS:
            raise DGIError(f"a graph may have at most {_MAX_IDS:,} nodes")
        if self._ends[self._count] + length > len(self._bytes):
            self._bytes = np.concatenate([self._bytes, np.empty(len(self._bytes) + length, "u1")])
        else:
            known = self.ids
            self._empty(2 * self._count, len(self._bytes))
            self.add(known)


@compiled
def _number(
    slots: NDArray[np.uint64],
    known_ends: NDArray[np.int64],
    known: NDArray[np.uint8],
    count: int,
    seed: np.uint64,
    ends: NDArray[np.int64],
    content: NDArray[np.uint8],
    numbers: NDArray[np.int32],
    done: int,
) -> tuple[int, int, Any]:
    """Go on from `done` until the ids end or the table is full. Returns `done` and `count`."""
    mask, half, low = np.uint64(len(slots) - 1), np.uint64(32), np.uint64(2**32 - 1)
    hashes, touched = np.empty(_GROUP, np.uint64), np.uint64(0)
    found, last = np.empty(_GROUP, np.int64), np.empty(_GROUP, np.int64)
    for first in range(done, len(numbers), _GROUP):
        size = min(_GROUP, len(numbers) - first)
        for j in range(size):
            value = seed
            for at in range(np.uint64(ends[first + j]), np.uint64(ends[first + j + 1])):
                value = (value ^ content[at]) * np.uint64(0x100000001B3)  # FNV-1a
            value = (value ^ value >> half) * np.uint64(0x9E3779B97F4A7C15)
            hashes[j] = value ^ value >> half
        # These four only load the cache. `touched` is returned so that the compiler keeps them.
        for j in range(size):
            touched ^= slots[hashes[j] & mask] ^ slots[(hashes[j] + np.uint64(2)) & mask]
        for j in range(size):
            place = hashes[j] & mask
            while slots[place] and slots[place] >> half != hashes[j] >> half:
                place = (place + np.uint64(1)) & mask
            found[j] = max(int(np.int64(slots[place] & low)) - 1, 0)
        for j in range(size):
            found[j], last[j] = known_ends[found[j]], known_ends[found[j] + 1]
        for j in range(size):
            touched ^= np.uint64(known[max(found[j] - 1, 0)] ^ known[max(last[j] - 1, 0)])
        for j in range(size):
            start, length = ends[first + j], ends[first + j + 1] - ends[first + j]
            place, number = hashes[j] & mask, np.int64(-1)
            while slots[place] and number < 0:
                if slots[place] >> half == hashes[j] >> half:
                    number = np.int64(slots[place] & low) - 1
                    other, differs = known_ends[number], np.uint8(1)
                    if known_ends[number + 1] - other == length:
                        differs = np.uint8(0)
                        for k in range(length):
                            differs |= known[np.uint64(other + k)] ^ content[np.uint64(start + k)]
                    number = np.int64(-1) if differs else number
                place = (place + np.uint64(1)) & mask if number < 0 else place
            if number < 0:
                end = known_ends[count]
                if count == min(len(known_ends) - 1, _MAX_IDS) or end + length > len(known):
                    return first + j, count, touched
                for k in range(length):
                    known[end + k] = content[start + k]
                number, count = np.int64(count), count + 1
                known_ends[count] = end + length
                slots[place] = hashes[j] >> half << half | np.uint64(count)
            numbers[first + j] = number
    return len(numbers), count, touched
