"""The features of a graph's nodes, with the raw columns that they were made of."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from dgi.errors import DGIError
from dgi.features import Attributes, Column, Encoding, NodeTypes
from dgi.ids import as_names, require_distinct, rows_named
from dgi.matrices import checked_features, side_by_side, stacked
from dgi.typing import Features, Flags, Index, Integers

_LEAST_SAMPLED_ROWS = 256


@dataclass(frozen=True, eq=False)
class NodeFeatures:
    """`values` is [nodes, columns], and `featureless` flags the rows that are only placeholders.

    Features that were read keep their table's columns as `attributes`, with a row for each node
    that is not featureless, so that a model can encode them in its own way. `encoding` is the one
    that gave `values`.
    """

    values: Features
    featureless: Flags
    names: list[str] | None = None
    attributes: Attributes | None = None
    encoding: Encoding | None = None
    check: Callable[[Index], None] | None = None  # fails if those rows of a file are damaged
    types: NodeTypes | None = None
    added_owners: tuple[str | None, ...] = ()  # as in `owners`, for columns after the encoded ones

    @classmethod
    def from_matrix(
        cls,
        matrix: ArrayLike | sp.sparray,
        names: Sequence[str] | None = None,
        featureless: Flags | None = None,
    ) -> NodeFeatures:
        """Check a user's matrix. An Arrow table or a DataFrame brings its own `names`."""
        values = checked_features(matrix)
        if names is None:
            names = getattr(matrix, "column_names", getattr(matrix, "columns", None))
        if names is not None:
            names = as_names(list(names))
            require_distinct("feature name", names, values.shape[1])
        if featureless is None:
            featureless = np.zeros(values.shape[0], bool)
        return cls(values, featureless, names)

    @classmethod
    def from_attributes(
        cls,
        attributes: Attributes,
        featureless: Flags,
        encoding: Encoding | None = None,
        types: NodeTypes | None = None,
    ) -> NodeFeatures:
        """Encode a table's columns with `encoding`, or with one that is fitted to them."""
        if encoding is None:
            encoding, values = Encoding.fit(attributes)
        else:
            values = encoding.apply(attributes)
        if not values.shape[1]:
            values = np.empty((len(featureless), 0))
        elif featureless.any():
            table_rows = np.where(featureless, -1, np.cumsum(~featureless) - 1)
            values = Column(values).take(table_rows).cells
        checked = cls.from_matrix(values, encoding.feature_names, featureless)
        return replace(checked, attributes=attributes, encoding=encoding, types=types)

    @classmethod
    def joined(cls, parts: Sequence[NodeFeatures]) -> NodeFeatures:
        """Put the nodes of several graphs one below another, with one encoding for all."""
        featureless = np.concatenate([part.featureless for part in parts])
        types = NodeTypes.joined([part.types for part in parts])
        tables = [part.attributes for part in parts if part.attributes and part.attributes.columns]
        if len(tables) == len(parts):
            return cls.from_attributes(Attributes.joined(tables), featureless, types=types)
        first = parts[0]
        blocks = []
        for place, part in enumerate(parts):
            try:
                blocks.append(part.values[:, part.matching(first.names, first.values.shape[1])])
            except DGIError as error:
                problem = f"graph {place} of the list differs from graph 0"
                raise DGIError(f"{problem}: {error}") from error
        return replace(cls.from_matrix(stacked(blocks), first.names, featureless), types=types)

    def take(self, rows: Integers) -> NodeFeatures:
        """Return these rows. Columns are encoded afresh, so the other rows have no say in it."""
        featureless = self.featureless[rows]
        types = self.types and self.types.take(rows)
        if self.attributes is None or not self.attributes.columns:
            taken = NodeFeatures.from_matrix(self.read(rows), self.names, featureless)
            return replace(taken, types=types)
        table_rows = np.cumsum(~self.featureless) - 1
        attributes = self.attributes.take(table_rows[rows[~featureless]])
        return NodeFeatures.from_attributes(attributes, featureless, types=types)

    @property
    def owners(self) -> list[str | None] | None:
        """The type of node that each column belongs to, or None if no column belongs to one."""
        if self.types is None:
            return None
        own = self.values.shape[1] - len(self.added_owners)
        owners = [*(self.encoding.owners if self.encoding else [None] * own), *self.added_owners]
        return owners if any(owners) else None

    def parts(self, owners: Sequence[str | None] | None) -> Iterator[tuple[Integers, NodeFeatures]]:
        """Yield each owner's columns, and those as features that only its own nodes have."""
        if owners is None or self.types is None:
            yield np.arange(self.values.shape[1]), self
            return
        for owner in dict.fromkeys(owners):
            columns = np.flatnonzero([other == owner for other in owners])
            featureless = self.featureless | (owner is not None and ~self.types.flags(owner))
            if len(columns) == len(owners):  # so that a folder's features stay in their file
                yield columns, NodeFeatures(self.values, featureless, check=self.check)
            else:
                yield columns, NodeFeatures(self.read()[:, columns], featureless)

    def with_columns(
        self, blocks: Sequence[Features], names: Sequence[str], owners: Sequence[str | None]
    ) -> NodeFeatures:
        """Return the features with more after them. A node that had none gets a row of blanks."""
        count, width = self.values.shape
        own: Any = self.read()
        if self.encoding is not None and width and self.featureless.any():
            own = own + sp.csr_array(self.featureless[:, None]) @ sp.csr_array(
                [self.encoding.fills]
            )
        return NodeFeatures(
            side_by_side([own, *blocks], count),
            np.zeros(count, bool),
            None if width and self.names is None else [*(self.names or ()), *names],
            encoding=self.encoding,
            types=self.types,
            added_owners=(*self.added_owners, *owners),
        )

    def without_columns(self) -> NodeFeatures:
        """Return the same nodes with no features."""
        count = len(self.featureless)
        return NodeFeatures(
            np.empty((count, 0), np.float32), np.zeros(count, bool), types=self.types
        )

    def read(self, rows: Index = slice(None)) -> Features:
        """Return these rows of `values`, unless their file is damaged there."""
        if self.check is not None:
            self.check(rows)
        is_all = isinstance(rows, slice) and rows == slice(None)
        return self.values if is_all else self.values[rows]

    def sample_rows(self, values: int = 1 << 19) -> Integers:
        """Return random rows that are not placeholders, with about so many values."""
        count = len(self.featureless)
        wanted = max(values * count // max(self.values.size, 1), _LEAST_SAMPLED_ROWS)
        listed = np.flatnonzero(~self.featureless)
        if len(listed) <= wanted:
            return listed
        return np.sort(np.random.default_rng(0).choice(listed, wanted, replace=False))

    def encoded_as(self, encoding: Encoding) -> NodeFeatures:
        """Return the features that a model's encoding makes of the same columns."""
        if self.encoding is None or self.encoding == encoding:
            return self
        if self.attributes is not None:
            return NodeFeatures.from_attributes(
                self.attributes, self.featureless, encoding, self.types
            )
        if self.encoding.plain and encoding.plain:
            return self
        raise DGIError("the folder is not encoded as the model needs; use dgi convert --like MODEL")

    def matching(self, names: list[str] | None, width: int) -> slice | list[int]:
        """Return the columns that a model reads: by name if both have names, or else by place."""
        if names is not None and self.names is not None and self.names != names:
            return rows_named(self.names, names, "the graph lacks features that the model reads:")
        found = self.values.shape[1]
        if found != width:
            raise DGIError(f"the model reads {width} features; the graph has {found}")
        return slice(None)
