"""The layout that the kernels read: a matrix cut into strips of columns, [rows, strips, LANES].

A strip's row fits in registers. When a matrix is also packed, with each strip contiguous in memory,
a strip fits in one core's cache, and threads that take different strips share no memory. Where the
kernels do not apply, the whole matrix is one strip.
"""

from torch import Tensor
from torch.nn.functional import pad

from dgi.ops.buffers import empty, tuned

LANES = 64
# A task is one strip of a run of this many rows. Column sums are made per run, then added up.
RUN = 128


def to_strips(matrix: Tensor) -> Tensor:
    """[..., width] as [..., strips, LANES], padded with zeros. Usually a view."""
    if not tuned(matrix):
        return matrix.unsqueeze(-2)
    if missing := -matrix.shape[-1] % LANES:
        matrix = pad(matrix, (0, missing))
    return matrix.contiguous().view(*matrix.shape[:-1], -1, LANES)


def padded_width(matrix: Tensor) -> int:
    width = matrix.shape[1]
    return width + (-width % LANES if tuned(matrix) and width > 1 else 0)


def padded(matrix: Tensor, rows: int | None = None) -> Tensor:
    """A copy of `matrix`, or so many `rows` of zeros like it, with room for whole strips."""
    width, room = matrix.shape[1], padded_width(matrix)
    if rows is not None:
        return empty((rows, room), matrix).zero_()[:, :width]
    return matrix.contiguous() if room == width else pad(matrix, (0, room - width))[:, :width]


def strips_in_place(table: Tensor) -> Tensor:
    """Like `to_strips`, but a `padded` table is not copied, and its spare lanes are unspecified."""
    rows, width = table.shape
    room = width + -width % LANES
    held = table.untyped_storage().nbytes() // table.element_size() - int(table.storage_offset())
    roomy = table.stride() == (room, 1) and held >= rows * room
    if roomy and tuned(table) and not table.requires_grad:
        return table.as_strided((rows, room // LANES, LANES), (room, LANES, 1))
    return to_strips(table)


def from_strips(strips: Tensor, width: int) -> Tensor:
    matrix = strips.flatten(-2)
    return matrix if matrix.shape[-1] == width else matrix[..., :width]


def is_packed(strips: Tensor) -> bool:
    return strips.stride(1) > strips.stride(0)


def empty_strips(rows: int, like: Tensor, packed: bool) -> Tensor:
    _, count, lanes = like.shape
    if packed:
        return empty((count, rows, lanes), like).transpose(0, 1)
    return empty((rows, count, lanes), like)
