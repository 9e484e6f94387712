"""Each node's type: from its id, from the table or column that lists it, or from its edges."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError, few
from dgi.features import NodeTypes
from dgi.features.cells import flags
from dgi.graph.edge_rows import EdgeRows
from dgi.typing import Integers

MAX_TYPES = 1000
# Unlisted nodes are taken to be like the listed ones beside them, if there are so many of those.
_LISTED_SHARE = 0.1
_MOST_NAMED_ENDS = 16


def types_by_prefix(ids: pa.Array, names: Sequence[str]) -> NodeTypes:
    """Return the types of ids that read "type:id"."""
    codes = np.zeros(len(ids), np.int16)
    for code, name in enumerate(names[1:], 1):
        codes[flags(pc.starts_with(ids, f"{name}:"))] = code
    return NodeTypes(tuple(names), codes)


def types_by_name(names: pa.Array) -> NodeTypes:
    """Return the types of nodes that each have one's name, or null for the type "node"."""
    coded = names.fill_null("node").dictionary_encode()
    if len(coded.dictionary) > MAX_TYPES:
        examples = few(coded.dictionary[:3].to_pylist())
        raise DGIError(
            f"the nodes have over {MAX_TYPES:,} types, such as {examples}; name another "
            "--node-type-column, or make that one a feature with --type"
        )
    return NodeTypes(tuple(coded.dictionary.to_pylist()), coded.indices.to_numpy().astype(np.int16))


class TypeGuesser:
    """Gives a type to the nodes that only the edges name, by where in a relation they stand."""

    def __init__(self, listed: NodeTypes) -> None:
        self._names = list(listed.names)
        self._codes: Integers = listed.codes

    def see(self, rows: EdgeRows, relations: Sequence[str], nodes: int) -> None:
        """Take the next rows. `nodes` is the number of nodes so far."""
        self._codes = np.pad(self._codes, (0, nodes - len(self._codes)), constant_values=-1)
        for relation in np.unique(rows.relations[(self._codes[rows.ends] < 0).any(0)]):
            for end, name in zip(
                rows.ends[:, rows.relations == relation], ("source", "target"), strict=True
            ):
                codes = self._codes[end]
                if (codes >= 0).mean() >= _LISTED_SHARE:
                    code = int(np.bincount(codes[codes >= 0]).argmax())
                elif len(self._names) < _MOST_NAMED_ENDS:
                    code = self._code_of(f"{relations[relation]} {name}")
                else:
                    code = self._code_of("other")
                self._codes[end[codes < 0]] = code

    @property
    def types(self) -> NodeTypes:
        """The type of each node so far."""
        return NodeTypes(tuple(self._names), self._codes)

    def _code_of(self, name: str) -> int:
        if name not in self._names:
            self._names.append(name)
        return self._names.index(name)
