"""The rows of an edge table, which the adjacency merges: each one's relation, values and time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dgi.features import Attributes
from dgi.typing import Floats, Integers

# The name of a graph's relation, if nothing gives it another.
PLAIN = "edge"
MAX_RELATIONS = 10_000


@dataclass(frozen=True, eq=False)
class EdgeRows:
    """Some rows of one table. Row i is an event from node `ends[0, i]` to node `ends[1, i]`."""

    ends: Integers
    relations: Integers  # each row's place in `Graph.relations`
    places: Integers  # each row's place in its table, for messages
    weights: Floats | None
    attributes: Attributes  # the other columns
    time: str | None = None  # which of them says when each happened
    table: str = "the edges"  # for messages
    number: int = 0  # which the parts of one table share. Each pair of its keys has its own
    values: str = "both"  # the ends whose features the columns become: "both" or "target"

    def take(self, rows: Integers) -> EdgeRows:
        """Return these rows."""
        return replace(
            self,
            ends=self.ends[:, rows],
            relations=self.relations[rows],
            places=self.places[rows],
            weights=None if self.weights is None else self.weights[rows],
            attributes=self.attributes.take(rows),
        )

    def renumbered(self, number_of: Integers) -> EdgeRows:
        """Return the rows with each node's new number. Those with an end of -1 are left out."""
        ends = number_of[self.ends]
        return replace(self, ends=ends).take(np.flatnonzero((ends >= 0).all(0)))


def joined_rows(parts: Sequence[EdgeRows]) -> EdgeRows:
    """Put rows with the same columns one below another."""
    weights = None
    if any(part.weights is not None for part in parts):
        ones = (np.ones(len(p.relations)) if p.weights is None else p.weights for p in parts)
        weights = np.concatenate([*ones])
    return replace(
        parts[0],
        ends=np.hstack([part.ends for part in parts]),
        relations=np.concatenate([part.relations for part in parts]),
        places=np.concatenate([part.places for part in parts]),
        weights=weights,
        attributes=Attributes.joined([part.attributes for part in parts]),
    )
