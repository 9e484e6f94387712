"""Ids, which are always text, and finding their rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import overload

import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError, few
from dgi.matrices import from_tensor
from dgi.typing import Ids

_IDS_AT_ONCE = 1 << 18


class ArrowIds(Sequence[str]):
    """Ids in an Arrow array, which may be mapped. They become Python strings only when read."""

    def __init__(self, array: pa.Array) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    @overload
    def __getitem__(self, row: int) -> str: ...
    @overload
    def __getitem__(self, row: slice) -> list[str]: ...
    def __getitem__(self, row: int | slice) -> str | list[str]:
        if isinstance(row, slice):
            return list(self.array[row].to_pylist())
        return str(self.array[int(row)].as_py())

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _IDS_AT_ONCE):
            yield from self[start : start + _IDS_AT_ONCE]

    def find(self, names: Sequence[str]) -> dict[str, int]:
        """Return the row of each of `names` that is here, in one scan and with no index."""
        rows = pc.indices_nonzero(pc.is_in(self.array, pa.array(names, self.array.type)))
        return dict(zip(self.array.take(rows).to_pylist(), rows.to_pylist(), strict=True))


def as_names(ids: Iterable[object]) -> list[str]:
    """Return each id as text."""
    if isinstance(ids, str):
        raise DGIError(f"ids must be a list, such as [{ids!r}]")
    return [str(name) for name in from_tensor(ids)]


def index_of(ids: Sequence[str]) -> Mapping[str, int] | ArrowIds:
    """Return what `rows_named` searches. Keep it to search the same ids again."""
    return ids if isinstance(ids, ArrowIds) else dict(zip(ids, range(len(ids)), strict=True))


def rows_named(ids: Sequence[str] | Mapping[str, int], wanted: Ids, problem: str) -> list[int]:
    """Return the row of each wanted id. An error lists unknown ones after the words `problem`."""
    if wanted is None:
        return list(range(len(ids)))
    names = as_names(wanted)
    index = ids if isinstance(ids, Mapping) else index_of(ids)
    row_of = index.find(names) if isinstance(index, ArrowIds) else index
    unknown = [name for name in names if name not in row_of]
    if unknown:
        raise DGIError(f"{problem} {few(unknown)}")
    return [row_of[name] for name in names]


def require_distinct(kind: str, names: Sequence[str], count: int) -> None:
    """Fail unless there are `count` names, all different. `kind` is a word such as "id"."""
    if len(names) != count:
        raise DGIError(f"expected {count:,} {kind}s, but got {len(names):,}")
    if len(set(names)) != count:
        raise DGIError(f"the {kind} {Counter(names).most_common(1)[0][0]!r} occurs more than once")
