"""Compiled float32 loops for the CPU, over matrices in strips (see `strips.py`).

They check no index. No sum is split by thread, so results do not depend on how many threads run.
"""

import sys
import threading
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray

from dgi.compiled import compiled
from dgi.isolation import is_forked
from dgi.ops.lanes import fill, load, store, total, where_positive
from dgi.ops.sparse import Indices
from dgi.ops.strips import RUN
from dgi.typing import Integers

type Floats = NDArray[np.float32]

# numba's cache watches only this file, so the names that it files code under cover the others.
_INLINED_FILES = ("lanes.py", "strips.py")
_INLINED = zlib.crc32(b"".join(Path(__file__).with_name(n).read_bytes() for n in _INLINED_FILES))

# On macOS, torch and scikit-learn each bring an OpenMP library, and a third can crash the process.
if sys.platform == "darwin" and numba.config.THREADING_LAYER == "default":
    numba.config.THREADING_LAYER = "workqueue"

# Where numba finds no OpenMP or TBB, its own pool aborts if two threads enter it at once.
_pool = threading.Lock()
_caller = threading.local()


def _kernel(loop: Callable[..., None]) -> Callable[..., None]:
    """Compile `loop` on first use, and call it with tensors on as many threads as torch has."""
    loop.__qualname__ += f"_{_INLINED:08x}"
    parallel = compiled(loop, parallel=True)
    # numba's pool does not survive a fork. Its cache goes by name, so the serial copy needs one.
    twin = FunctionType(loop.__code__, loop.__globals__, loop.__name__, loop.__defaults__)
    twin.__qualname__ = f"{loop.__qualname__}_serial"
    serial = cache(lambda: compiled(twin))

    def launch(*arguments: Any) -> None:
        arrays = [a.numpy() if isinstance(a, torch.Tensor) else a for a in arguments]
        if is_forked():
            return _run(serial(), arrays)
        with _pool:
            _follow_torch_threads()
            return _run(parallel, arrays)

    return launch


def _run(dispatcher: Any, arrays: list[Any]) -> None:
    if not dispatcher.overloads:
        dispatcher.compile(tuple(map(_any_layout, arrays)))
        dispatcher.disable_compile()
    dispatcher(*arrays)


def _follow_torch_threads() -> None:
    threads = torch.get_num_threads()
    if getattr(_caller, "threads", None) != threads:
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        torch.set_num_threads(threads)  # starting numba's pool resets OpenMP's count
        _caller.threads = threads


def _any_layout(value: Any) -> Any:
    """Return numba's type for `value`, such that one compilation serves packed and other strips."""
    kind = numba.typeof(value)
    return kind.copy(layout="A") if np.ndim(value) > 1 else kind


@_kernel
def copy(table: Floats, out: Floats) -> None:
    """Set `out = table`, which packs the strips if `out` is packed."""
    for strip in prange(table.shape[1]):
        for row in range(len(table)):
            store(out, row, strip, load(table, row, strip))


@_kernel
def sparse_product(
    jobs: Indices,
    starts: Indices,
    ends: Indices,
    columns: Indices,
    values: Floats,
    targets: Indices,
    add: bool,
    table: Floats,
    out: Floats,
) -> None:
    """Set `out[targets] = matrix @ table`, or `+=`. See `Schedule` for the first arguments."""
    blocks = len(starts) // len(targets)
    for task in prange(table.shape[1] * (len(jobs) - 1)):
        strip, job = divmod(np.int64(task), len(jobs) - 1)
        for block in range(blocks):
            for row in range(jobs[job], jobs[job + 1]):
                sums = load(out, targets[row], strip) if add or block else fill(0.0)
                cell = block * len(targets) + row
                for k in range(np.uint32(starts[cell]), np.uint32(ends[cell])):
                    sums = sums + fill(values[k]) * load(table, columns[k], strip)
                store(out, targets[row], strip, sums)


@_kernel
def gathered_dots(queries: Floats, table: Floats, index: Integers, out: Floats) -> None:
    """Set `out[i, j] = queries[i] @ table[index[i, j]]`."""
    for row in prange(len(index)):
        for place in range(index.shape[1]):
            sums = fill(0.0)
            for strip in range(table.shape[1]):
                sums = sums + load(queries, row, strip) * load(table, index[row, place], strip)
            out[row, place] = total(sums)


@_kernel
def gathered_backward(
    queries: Floats,
    table: Floats,
    index: Integers,
    upstream: Floats,
    to_queries: Floats,
    to_table: Floats,
) -> None:
    """Write the gradients of the operands of `gathered_dots`."""
    for strip in prange(table.shape[1]):
        for row in range(len(table)):
            store(to_table, row, strip, fill(0.0))
        for row in range(len(index)):
            sums = fill(0.0)
            for place in range(index.shape[1]):
                other = index[row, place]
                weight = fill(upstream[row, place])
                sums = sums + weight * load(table, other, strip)
                share = weight * load(queries, row, strip)
                store(to_table, other, strip, load(to_table, other, strip) + share)
            store(to_queries, row, strip, sums)


def _plain_tile(task: int, inputs: Floats) -> tuple[int, int, int, int]:
    """Return a task's strip, run, first row and end row. Tasks follow the order of memory."""
    rows, strips, _ = inputs.shape
    if inputs.strides[1] > inputs.strides[0]:
        strip, run = divmod(np.int64(task), -(-rows // RUN))
    else:
        run, strip = divmod(np.int64(task), strips)
    return strip, run, run * RUN, min((run + 1) * RUN, rows)


_tile = numba.njit(_plain_tile)

# Below, H = prelu(inputs + bias, slope), and `affine` holds the bias above the slope.


@_kernel
def prelu(inputs: Floats, affine: Floats, out: Floats) -> None:
    """Set `out = H`."""
    for task in prange(-(-len(inputs) // RUN) * inputs.shape[1]):
        strip, _, first, end = _tile(task, inputs)
        for row in range(first, end):
            z = load(inputs, row, strip) + load(affine, 0, strip)
            store(out, row, strip, where_positive(z, z, z * load(affine, 1, strip)))


@_kernel
def prelu_dots(inputs: Floats, affine: Floats, vector: Floats, out: Floats) -> None:
    """Fill `out`, [strips, rows], so that `out.sum(0) = H @ vector`."""
    for task in prange(-(-len(inputs) // RUN) * inputs.shape[1]):
        strip, _, first, end = _tile(task, inputs)
        for row in range(first, end):
            z = load(inputs, row, strip) + load(affine, 0, strip)
            h = where_positive(z, z, z * load(affine, 1, strip))
            out[strip, row] = total(h * load(vector, 0, strip))


@_kernel
def prelu_sums(inputs: Floats, affine: Floats, weights: Floats, runs: Floats) -> None:
    """Fill `runs`, [runs, strips, LANES], so that `runs.sum(0) = weights @ H`."""
    for task in prange(-(-len(inputs) // RUN) * inputs.shape[1]):
        strip, run, first, end = _tile(task, inputs)
        sums = fill(0.0)
        for row in range(first, end):
            z = load(inputs, row, strip) + load(affine, 0, strip)
            sums = sums + fill(weights[row]) * where_positive(z, z, z * load(affine, 1, strip))
        store(runs, run, strip, sums)


@_kernel
def prelu_backward(
    by_row: Floats,
    by_column: Floats,
    upstream: Floats,
    inputs: Floats,
    affine: Floats,
    runs: Floats,
    out: Floats,
) -> None:
    """Write the gradient of `inputs` to `out`, which may be `inputs`, and two rows of `runs` a run.

    Those rows sum up to the gradient of `affine`. The gradient of H is `upstream`, which may have
    no rows, plus the two outer products of `by_row[k]` and `by_column[k]`.
    """
    for task in prange(-(-len(inputs) // RUN) * inputs.shape[1]):
        strip, run, first, end = _tile(task, inputs)
        to_bias = to_slope = fill(0.0)
        for row in range(first, end):
            to_h = fill(by_row[0, row]) * load(by_column, 0, strip)
            to_h = to_h + fill(by_row[1, row]) * load(by_column, 1, strip)
            if len(upstream):
                to_h = to_h + load(upstream, row, strip)
            z = load(inputs, row, strip) + load(affine, 0, strip)
            to_slope = to_slope + where_positive(z, fill(0.0), z) * to_h
            to_z = where_positive(z, to_h, to_h * load(affine, 1, strip))
            to_bias = to_bias + to_z
            store(out, row, strip, to_z)
        store(runs, 2 * run, strip, to_bias)
        store(runs, 2 * run + 1, strip, to_slope)
