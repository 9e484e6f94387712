"""Named sequences of any lengths."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from dgi.errors import DGIError
from dgi.ids import rows_named


class Sequences:
    """Arrays with ids. Each is [steps] or [steps, channels]; for your own encoder, [steps, ...].

    A sample `rate`, or one for each, makes them audio. `channels` names the columns.
    """

    keys: list[str | None] | None = None  # the id and time columns of their table

    def __init__(
        self,
        arrays: Iterable[ArrayLike],
        ids: Iterable[object] | None = None,
        *,
        rate: int | Sequence[int] | None = None,
        channels: Sequence[str] | None = None,
    ) -> None:
        arrays = list(arrays)
        self.ids = [str(name) for name in (range(len(arrays)) if ids is None else ids)]
        if not arrays:
            raise DGIError("there are no sequences")
        if len(self.ids) != len(arrays):
            raise DGIError(f"{len(self.ids):,} ids do not match {len(arrays):,} sequences")
        if len(set(self.ids)) < len(self.ids):
            raise DGIError(f"two sequences have the id {Counter(self.ids).most_common(1)[0][0]!r}")
        self.arrays = [*map(_checked, self.ids, arrays, strict=True)]
        self.channels = None if channels is None else list(channels)
        self.rates = None if rate is None else _checked_rates(rate, len(arrays))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        lengths = [len(array) for array in self.arrays]
        unit = "steps" if self.rates is None else "samples"
        return f"Sequences({len(self):,}, of {min(lengths):,} to {max(lengths):,} {unit})"

    def select(self, ids: Iterable[object]) -> Sequences:
        """Return the sequences that have these ids, in that order."""
        rows = rows_named(self.ids, ids, "there is no sequence")
        names = [self.ids[row] for row in rows]
        rates = None if self.rates is None else [self.rates[row] for row in rows]
        return Sequences((self.arrays[r] for r in rows), names, rate=rates, channels=self.channels)


def as_sequences(source: object) -> Sequences:
    """Convert a list of arrays, a mapping from id to array, or an array with a sequence per row."""
    if isinstance(source, Sequences):
        return source
    if isinstance(source, Mapping):
        return Sequences(source.values(), source)
    is_scalar = isinstance(source, np.ndarray | Tensor) and source.ndim == 0
    if isinstance(source, list | tuple | np.ndarray | Tensor) and not is_scalar:
        return Sequences(source)
    raise DGIError(f"expected a graph, sequences or the path of some, not {type(source).__name__}")


def _checked(name: str, values: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)
    except (TypeError, ValueError) as error:
        raise DGIError(f"sequence {name!r} is not an array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise DGIError(f"sequence {name!r} must hold numbers, not {array.dtype}")
    if not array.ndim:
        raise DGIError(f"sequence {name!r} is one number; pass a single series as [series]")
    if not array.size:
        raise DGIError(f"sequence {name!r} is empty")
    finite = np.isfinite(array)
    if not finite.all():
        place = np.unravel_index(finite.argmin(), array.shape)
        raise DGIError(f"sequence {name!r} has {array[place]} at step {place[0]}; fill it in")
    return array


def _checked_rates(rate: int | Sequence[int], count: int) -> list[int]:
    rates = np.ravel(rate)
    valid = rates.dtype.kind in "iuf" and len(rates) in (1, count)
    if not (valid and ((rates >= 1000) & (rates <= 1e6) & (rates % 1 == 0)).all()):
        raise DGIError("rate must be 1,000 to 1,000,000 samples a second, or one for each sequence")
    return [*map(int, np.broadcast_to(rates, count))]
