"""Ranked labels with their inputs' ids."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.storage.atomic import atomic_write
from dgi.storage.spreadsheet import escape
from dgi.typing import PathLike


class Ranking(NamedTuple):
    """The best labels for each id. `labels` and their `scores` are [len(ids), k], best first."""

    ids: Sequence[str]
    labels: NDArray[Any]
    scores: NDArray[np.float32]
    candidates: Sequence[str]

    def save(self, path: PathLike) -> None:
        """Write a .csv or .parquet file, with the columns id, rank, label and score."""
        parquet = is_parquet(path)
        count, k = self.labels.shape
        ids = pa.array(self.ids, pa.string()).take(np.arange(count).repeat(k))
        labels = pa.array(self.labels.ravel(), pa.string())
        if not parquet:
            ids, labels = map(escape, (ids, labels))
        ranks = np.tile(np.arange(1, k + 1), count)
        table = pa.table({"id": ids, "rank": ranks, "label": labels, "score": self.scores.ravel()})
        write = pyarrow.parquet.write_table if parquet else pyarrow.csv.write_csv
        with atomic_write(path) as file:
            write(table, file)


def is_parquet(path: PathLike) -> bool:
    """Tell whether predictions go to Parquet or else to CSV. Any other suffix is refused."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise DGIError(f"{path}: the name of a file of predictions must end in .csv or .parquet")
    return suffix == ".parquet"
