"""Compiling a loop with numba, on first use."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(loop: Callable[..., Any], parallel: bool = False) -> Any:
    """Return numba's dispatcher for `loop`, which keeps its machine code on disk where it can."""
    try:
        return numba.njit(loop, parallel=parallel, nogil=True, cache=True)
    except RuntimeError:  # numba can write to no cache folder, as in a read-only container
        return numba.njit(loop, parallel=parallel, nogil=True)
