"""Running totals of the events at each node, from which its summary is made in one pass."""

import numpy as np

from dgi.compiled import compiled
from dgi.graph.summaries.values import EdgeColumns, Values
from dgi.memory import require_memory
from dgi.typing import Floats, Integers, Vectors


def statistic_names(columns: EdgeColumns, half_lives: int) -> list[str]:
    """Return the name of each column of `Totals.statistics`."""
    names = ["count", *(f"mean {name}" for name in columns.features)]
    names += [
        f"{how} {name}" for how in ("spread", "least", "most", "total") for name in columns.numbers
    ]
    for number in range(1, half_lives + 1):
        names += [f"recent {name} {number}" for name in ("count", *columns.features)]
    return [*names, "last", "first", "span"] if half_lives else names


class Totals:
    """Totals for so many *slots*. A slot is one node's events in one relation and direction."""

    def __init__(self, slots: int, columns: EdgeColumns, half_lives: Floats) -> None:
        numbers = len(columns.numbers)
        shape = (slots, 1 + len(half_lives), 1 + len(columns.features))
        size = 16 * (np.prod(shape, dtype=float) + 4 * slots * numbers)
        require_memory(size, "summing up the edges' columns", "leave some out with --exclude")
        self.half_lives = half_lives
        # The count, and then each feature's sum: plain, and decayed to the slot's last time.
        self.sums = np.zeros(shape)
        # For each number: its sum of squares, its least, its most, and the sum of its amounts.
        self.numbers = np.zeros((slots, 4, numbers))
        self.numbers[:, 1:3] = [[np.inf], [-np.inf]]
        self.times = np.tile([np.inf, -np.inf], (slots, 1))  # the first and the last

    def add(self, slots: Integers, values: Values) -> None:
        """Add each row of `values` to its slot, unless that is -1."""
        arrays = map(np.ascontiguousarray, values)
        _add(slots, *arrays, self.half_lives, self.sums, self.numbers, self.times)

    def statistics(self, slots: slice, latest: float, gap: float) -> Vectors:
        """Return the summaries of these slots. Ages count back from `latest`, in units of `gap`."""
        sums = self.sums[slots]
        counts = sums[:, :, :1]
        means = sums[:, :, 1:] / np.where(counts > 0, counts, 1)
        squares, least, most, totals = self.numbers[slots].transpose(1, 0, 2)
        variances = squares / counts[:, 0] - means[:, 0, : squares.shape[1]] ** 2
        spreads = np.sqrt(variances.round(9).clip(min=0))
        columns = [np.log1p(counts[:, 0]), means[:, 0], spreads, least, most, np.arcsinh(totals)]
        first, last = self.times[slots].T[:, :, None]
        for number, half_life in enumerate(self.half_lives, 1):
            columns += [
                np.log1p(counts[:, number] * 2 ** ((last - latest) / half_life)),
                means[:, number],
            ]
        if len(self.half_lives):  # each is 0 for the distant past, as for a node with no events
            columns += [1 / (1 + np.log1p(abs(latest - time) / gap)) for time in (last, first)]
            columns.append(np.log1p((last - first).clip(min=0) / gap))
        return np.hstack(columns, dtype=np.float32, casting="same_kind")


@compiled
def _add(
    slots: Integers,
    averaged: Floats,
    amounts: Floats,
    times: Floats,
    half_lives: Floats,
    sums: Floats,
    numbers: Floats,
    spans: Floats,
) -> None:
    for row, slot in enumerate(slots):
        if slot < 0:
            continue
        time = times[row]
        last = spans[slot, 1]
        for scale in range(1 if np.isnan(time) else sums.shape[1]):
            kept = added = 1.0
            if scale and time > last:
                kept = 2.0 ** ((last - time) / half_lives[scale - 1])
            elif scale:
                added = 2.0 ** ((time - last) / half_lives[scale - 1])
            sums[slot, scale, 0] = kept * sums[slot, scale, 0] + added
            for column in range(averaged.shape[1]):
                total = kept * sums[slot, scale, column + 1]
                sums[slot, scale, column + 1] = total + added * averaged[row, column]
        if not np.isnan(time):
            spans[slot, 0] = min(spans[slot, 0], time)
            spans[slot, 1] = max(last, time)
        for column in range(amounts.shape[1]):
            value = averaged[row, column]
            numbers[slot, 0, column] += value * value
            numbers[slot, 1, column] = min(numbers[slot, 1, column], value)
            numbers[slot, 2, column] = max(numbers[slot, 2, column], value)
            numbers[slot, 3, column] += amounts[row, column]
