"""The layout that the kernels read, and the memory that they write to.

A matrix is cut into strips of columns, [rows, strips, LANES]. A strip's row fits in registers. When
a matrix is also packed, with each strip contiguous in memory, a strip fits in one core's cache, and
threads that take different strips share no memory. Where the kernels do not apply, the whole matrix
is one strip.
"""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from dgi.ops.backend import tuned

LANES = 64
# A task is one strip of a run of this many rows. Column sums are made per run, then added up.
RUN = 128

_CACHE_LINE = 64
_HUGE_PAGE = 1 << 21
# Idle buffers, by their size.
type Buffers = dict[int, list[NDArray[np.float32]]]
_free: ContextVar[Buffers] = ContextVar("free_buffers")


def to_strips(matrix: Tensor) -> Tensor:
    """Return [..., width] as [..., strips, LANES], padded with zeros. It is usually a view."""
    if not tuned(matrix):
        return matrix.unsqueeze(-2)
    if matrix.shape[-1] % LANES:
        matrix = pad(matrix, (0, -matrix.shape[-1] % LANES))
    return matrix.contiguous().view(*matrix.shape[:-1], -1, LANES)


def padded_width(matrix: Tensor) -> int:
    """Return how many columns `padded` sets aside for a matrix like this one."""
    width = matrix.shape[1]
    return width + (-width % LANES if tuned(matrix) and width > 1 else 0)


def padded(matrix: Tensor, rows: int | None = None) -> Tensor:
    """Return `matrix`, or so many empty `rows` like it, in memory with room for whole strips."""
    width = matrix.shape[1]
    room = padded_width(matrix)
    if rows is not None:
        with recycling():  # a whole table must not stay among a caller's idle buffers
            table = empty((rows, room), matrix)
        table[:, width:] = 0
        return table[:, :width]
    return matrix.contiguous() if room == width else pad(matrix, (0, room - width))[:, :width]


def strips_in_place(table: Tensor) -> Tensor:
    """Do as `to_strips` does, but copy no `padded` table. Its spare lanes may hold anything."""
    rows, width = table.shape
    room = width + -width % LANES
    stored = table.untyped_storage().nbytes() // table.element_size() - int(table.storage_offset())
    is_padded = table.stride() == (room, 1) and stored >= rows * room
    if is_padded and tuned(table) and not table.requires_grad:
        return table.as_strided((rows, room // LANES, LANES), (room, LANES, 1))
    return to_strips(table)


def from_strips(strips: Tensor, width: int) -> Tensor:
    """Return [..., strips, LANES] as [..., width]."""
    matrix = strips.flatten(-2)
    return matrix if matrix.shape[-1] == width else matrix[..., :width]


def is_packed(strips: Tensor) -> bool:
    """Tell whether each strip is contiguous in memory."""
    return strips.stride(1) > strips.stride(0)


def empty_strips(rows: int, like: Tensor, packed: bool) -> Tensor:
    """Return uninitialised strips with so many rows, and otherwise shaped as `like` is."""
    _, count, lanes = like.shape
    if packed:
        return empty((count, rows, lanes), like).transpose(0, 1)
    return empty((rows, count, lanes), like)


@contextmanager
def recycling(buffers: Buffers | None = None) -> Iterator[None]:
    """Within this block, the memory of a dead kernel output serves the next one of its size.

    The C allocator hands large blocks back to the system, and touching fresh pages can take longer
    than the arithmetic that fills them. Blocks with the same `buffers` share their memory.
    """
    token = _free.set({} if buffers is None else buffers)
    try:
        yield
    finally:
        _free.reset(token)


def empty(shape: tuple[int, ...], like: Tensor) -> Tensor:
    """Return an uninitialised tensor with the device and type of `like`."""
    if not tuned(like):
        return like.new_empty(shape)
    count = prod(shape)
    # Eight sizes per doubling keep the number of idle buffers small when shapes vary.
    grain = 1 << max(count.bit_length() - 4, 0)
    size = -(-count // grain) * grain
    pool = _free.get(None)
    free = [] if pool is None else pool.setdefault(size, [])
    buffer = free.pop() if free else _allocate(size)
    array = buffer[:count].reshape(shape)
    weakref.finalize(array, free.append, buffer)
    return torch.from_numpy(array)


def _allocate(size: int) -> NDArray[np.float32]:
    # NumPy asks for huge pages for 4 MB or more, and torch does not. Only aligned parts get them.
    alignment = _HUGE_PAGE if 4 * size >= _HUGE_PAGE // 2 else _CACHE_LINE
    memory = np.empty(size + alignment // 2, np.float32)  # room to align both ends
    return memory[-memory.ctypes.data % alignment // 4 :]
