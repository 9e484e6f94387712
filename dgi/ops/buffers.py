"""Output memory for the kernels, reused from one training step to the next.

The C allocator hands large blocks back to the system, and touching fresh pages can take longer
than the arithmetic that fills them.
"""

import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_CACHE_LINE = 64
_free: ContextVar[defaultdict[int, list[NDArray[np.float32]]]] = ContextVar("free_buffers")


@contextmanager
def recycling() -> Iterator[None]:
    """Within this block, the memory of a dead kernel output serves the next one of its size."""
    token = _free.set(defaultdict(list))
    try:
        yield
    finally:
        _free.reset(token)


def tuned(tensor: Tensor) -> bool:
    """Whether the compiled kernels take this tensor."""
    return tensor.is_cpu and tensor.dtype == torch.float32


def empty(shape: tuple[int, ...], like: Tensor) -> Tensor:
    """An uninitialised tensor with the device and type of `like`."""
    if not tuned(like):
        return like.new_empty(shape)
    count = prod(shape)
    # Eight sizes per doubling keep the number of idle buffers small when shapes vary.
    grain = 1 << max(count.bit_length() - 4, 0)
    size = -(-count // grain) * grain
    pool = _free.get(None)
    free = [] if pool is None else pool[size]
    buffer = free.pop() if free else _allocate(size)
    array = buffer[:count].reshape(shape)
    weakref.finalize(array, free.append, buffer)
    return torch.from_numpy(array)


def _allocate(size: int) -> NDArray[np.float32]:
    # NumPy asks for huge pages where the system has them; torch does not.
    memory = np.empty(size + _CACHE_LINE // 4, np.float32)
    return memory[-memory.ctypes.data % _CACHE_LINE // 4 :]
