"""Estimators that give vectors: as an array, with their ids, or in a file."""

import logging
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from dgi.embeddings import Embeddings
from dgi.errors import DGIError, require_known
from dgi.estimators.base import Estimator
from dgi.isolation import isolated
from dgi.matrices import unit_length
from dgi.memory import require_memory
from dgi.settings import Training
from dgi.storage.exports import write_embeddings
from dgi.storage.model_file import fingerprint
from dgi.storage.origin import Origin
from dgi.typing import Ids, PathLike, Vectors

log = logging.getLogger(__name__)


class VectorChunks(NamedTuple):
    """Vectors for `ids`, in their order. Each of `chunks` is [some of the ids, dim]."""

    ids: Sequence[str]
    dim: int
    chunks: Iterator[Vectors]


class Embedder[SettingsT: Training, ModelT: nn.Module, InputT](Estimator[SettingsT, ModelT]):
    """An estimator that gives a vector for each item of its input.

    Where an estimator offers a choice, `level` says what an item is, such as "node" or "graph",
    and `representation` which of the model's vectors to take.
    """

    @isolated
    def transform(
        self, data: InputT | None = None, *, representation: str | None = None
    ) -> Vectors:
        """Return a float32 array, [items, dim], in the order of `data`, which may be new."""
        self._require_fitted()
        names, dim, chunks = self._chunks(data, None, None, representation, None)
        return joined(chunks, len(names), dim)

    @isolated
    def embed(
        self,
        data: InputT | None = None,
        ids: Ids = None,
        level: str | None = None,
        *,
        representation: str | None = None,
    ) -> Embeddings:
        """Return the vectors with their ids: all of them, or `ids` in that order."""
        self._require_fitted()
        names, dim, chunks = self._chunks(data, ids, level, representation, None)
        return Embeddings(names, joined(chunks, len(names), dim), origin=self.origin())

    @isolated
    def export(
        self,
        data: InputT | None,
        path: PathLike,
        ids: Ids = None,
        level: str | None = None,
        *,
        representation: str | None = None,
        unit: bool = False,
    ) -> None:
        """Do as `embed(...).save(path)` does, but write the vectors a chunk at a time.

        With `unit`, each has length 1, so that its inner products are cosines.
        """
        self._require_fitted()
        scratch = Path(path).resolve().parent
        names, dim, chunks = self._chunks(data, ids, level, representation, scratch)
        if unit:
            chunks = map(unit_length, chunks)
        if self.workers.leads:
            write_embeddings(path, names, dim, chunks, self.origin())
            log.info("wrote %s vectors of dim %d to %s", f"{len(names):,}", dim, path)
        for _ in chunks:  # the other workers' share
            pass

    def origin(self) -> Origin:
        """Return the model's fingerprint, as its file has it, and the columns that it reads."""
        return Origin(fingerprint(self.state()[1]), self._feature_columns())

    def _feature_columns(self) -> tuple[str, ...]:
        return ()

    @abstractmethod
    def _chunks(
        self,
        data: InputT | None,
        ids: Ids,
        level: str | None,
        representation: str | None,
        scratch: Path | None,
    ) -> VectorChunks:
        """Return the vectors. Large tables on the way may spill to the folder `scratch`."""

    def _choose(self, kind: str, chosen: str | None, *choices: str) -> str | None:
        """Return the user's choice of level or representation, or else the first on offer."""
        if chosen is None:
            return choices[0] if choices else None
        if not choices:
            raise DGIError(f"{type(self).__name__} has no choice of {kind}")
        return require_known(kind, chosen, choices)


def as_vectors(tensor: Tensor) -> Vectors:
    """Return a model's output as a float32 array. One that is not finite is an error."""
    if not all(extreme.isfinite() for extreme in tensor.aminmax()):
        raise DGIError("the vectors overflowed; a feature or a weight is far too large")
    return np.ascontiguousarray(tensor.float().cpu().numpy())


def joined(chunks: Iterable[Vectors], count: int, dim: int) -> Vectors:
    """Collect chunks into one array, [count, dim]."""
    require_memory(4 * count * dim, f"holding {count:,} vectors", "export writes them in chunks")
    vectors = np.empty((count, dim), np.float32)
    start = 0
    for chunk in chunks:
        if len(chunk) == count:
            vectors = chunk
            continue
        vectors[start : start + len(chunk)] = chunk
        start += len(chunk)
    return vectors
