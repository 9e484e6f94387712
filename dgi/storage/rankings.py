"""Ranked labels with their inputs' ids."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dgi.storage.tables import write_table
from dgi.typing import PathLike


class Ranking(NamedTuple):
    """The best labels for each id. `labels` and their `scores` are [len(ids), k], best first."""

    ids: Sequence[str]
    labels: NDArray[Any]
    scores: NDArray[np.float32]
    candidates: Sequence[str]

    def save(self, path: PathLike) -> None:
        """Write a table of id, rank, label and score, as .csv, .tsv, .parquet or .npz."""
        count, k = self.labels.shape
        ids = pa.array(self.ids, pa.string()).take(np.arange(count).repeat(k))
        labels = pa.array(self.labels.ravel(), pa.string())
        ranks = np.tile(np.arange(1, k + 1), count)
        table = pa.table({"id": ids, "rank": ranks, "label": labels, "score": self.scores.ravel()})
        write_table(path, table)
