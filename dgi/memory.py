"""Refusing a job that cannot fit in memory before it starts, or keeping its arrays in files."""

import os
import tempfile
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dgi.errors import DGIError

ALWAYS_FITS = 1 << 28
SPILL_BYTES = 1 << 28
_CACHE_LINE = 64


def total_memory() -> int:
    """Return the machine's memory in bytes, or its container's if that is less."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # by cgroup version
        path = Path("/sys/fs/cgroup", name)
        if path.exists() and path.read_text().strip().isdigit():
            limits.append(int(path.read_text()))
    return int(min(limits))


def require_memory(size: float, job: str, remedy: str) -> None:
    """Fail with `remedy` if `job` needs more than all the memory. `size` is in bytes."""
    if size > ALWAYS_FITS and size > total_memory():
        needs = f"needs about {size / 1e9:,.1f} GB of memory"
        raise DGIError(f"{job} {needs}, and there are {total_memory() / 1e9:,.1f}; {remedy}")


def large_array(
    shape: tuple[int, ...], dtype: DTypeLike, may_spill: bool, above: int | None = None
) -> NDArray[Any]:
    """Return an uninitialised array. If it `may_spill`, a large one lives in a nameless file."""
    size = prod(shape) * np.dtype(dtype).itemsize
    if not (may_spill and size > (SPILL_BYTES if above is None else above)):
        memory = np.empty(size + _CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % _CACHE_LINE
        return memory[start : start + size].view(dtype).reshape(shape)
    with tempfile.TemporaryFile() as file:
        # A full disk must show now: a write through the mapping would crash the process.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
