"""Corruptions make the view whose patches are DGI's negatives. They draw on torch's generator."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn

from dgi.errors import DGIError
from dgi.graph.device import View
from dgi.ops import SparseMatrix, Table
from dgi.settings import Settings

type Corruption = Callable[[View], View]

_MAX_FLIPS = 50_000_000


class Shuffle(nn.Module):
    """The paper's corruption: the same edges, with the feature rows in random order."""

    def forward(self, view: View) -> View:
        return view.shuffled()


class FeatureDropout(nn.Module):
    """Zeroes each feature value with probability `rate`, and divides the others by 1 - `rate`."""

    def __init__(self, rate: float = 0.5) -> None:
        super().__init__()
        self.rate = _probability("dropout", rate)

    def forward(self, view: View) -> View:
        return replace(view, table=self.of_table(view.table))

    def of_table(self, table: Table) -> Table:
        """Return a dense or sparse table of features with dropout applied."""
        values = table.values if isinstance(table, SparseMatrix) else table
        # torch's own dropout takes several times as long on the CPU.
        values = torch.rand_like(values).ge_(self.rate).div_(1 - self.rate) * values
        return table.with_values(values) if isinstance(table, SparseMatrix) else values


class EdgeFlips(nn.Module):
    """Flips each pair of nodes between edge and no edge with probability `rate`.

    The default rate is the graph's density, which about doubles its edges. A new edge has the mean
    weight. Only the flipped pairs are drawn, so the cost follows their number.
    """

    def __init__(self, rate: float | None = None) -> None:
        super().__init__()
        self.rate = None if rate is None else _probability("flip", rate)

    def forward(self, view: View) -> View:
        edges = view.whole.matrix
        pairs = view.num_nodes**2
        rate = edges.nnz / pairs if self.rate is None else self.rate
        if rate * pairs > max(_MAX_FLIPS, 2 * edges.nnz):
            raise DGIError(
                f"a flip rate of {rate:g} adds about {rate * pairs:,.0f} edges at every step; "
                f"on this graph keep it under {_MAX_FLIPS / pairs:.2g}"
            )
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        cells = random.choice(pairs, random.binomial(pairs, rate), replace=False, shuffle=False)
        sources, targets = np.divmod(cells, view.num_nodes)
        flips = sp.csr_array((np.ones(len(cells)), (sources, targets)), edges.shape)
        if not view.whole.edges.directed:
            flips = sp.triu(flips, format="csr")
            flips = flips + flips.T
        removed = flips * (edges != 0)
        new_weight = edges.data.mean() if edges.nnz else 1
        return view.with_edges(edges - edges * removed + (flips - removed) * new_weight)


class Compose(nn.Module):
    """Applies corruptions in turn."""

    def __init__(self, *corruptions: Corruption) -> None:
        super().__init__()
        if not corruptions or not all(map(callable, corruptions)):
            raise DGIError("combine corruptions as a list of callables, or as 'shuffle+flips'")
        self.corruptions = corruptions
        # So that any weights among them are trained and saved.
        self.registered = nn.ModuleList(c for c in corruptions if isinstance(c, nn.Module))

    def forward(self, view: View) -> View:
        for corruption in self.corruptions:
            view = corrupt(corruption, view)
        return view


def corrupt(corruption: Corruption, view: View) -> View:
    """Apply a corruption, which may be the user's own."""
    corrupted = corruption(view)
    if not isinstance(corrupted, View):
        raise DGIError("a corruption must return a View, such as view.with_features(x)")
    return corrupted


def _probability(name: str, rate: float) -> float:
    if not 0 < rate < 1:
        raise DGIError(f"the {name} rate must lie between 0 and 1, not {rate}")
    return rate


CORRUPTIONS: dict[str, Callable[[Settings], Corruption]] = {
    "shuffle": lambda _: Shuffle(),
    "dropout": lambda settings: FeatureDropout(settings.dropout_rate),
    "flips": lambda settings: EdgeFlips(settings.flip_rate),
}
