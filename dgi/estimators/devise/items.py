"""DeViSE's inputs, with their ids."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import scipy.sparse as sp

from dgi.estimators.rows import Rows, RowsLike
from dgi.graph import Graph, GraphLike, as_graph, is_graph
from dgi.io import read_embeddings
from dgi.io.images import Images, folders_of
from dgi.io.media import IMAGES
from dgi.typing import PathLike

# A path names images or a file of vectors. A sequence may hold paths of images, or PIL's images.
type Inputs = Items | RowsLike | GraphLike | Images | PathLike | Sequence[object]


class Items(NamedTuple):
    """Inputs of any kind, with an id for each."""

    ids: Sequence[str]
    data: Any  # a Graph, Images or Rows

    @property
    def named(self) -> bool:
        """Whether the ids are the input's own, and not mere row numbers."""
        return not isinstance(self.data, Rows) or self.data.ids is not None

    def folders(self) -> dict[str, str]:
        """Return the folder of each id, if the ids are paths of images."""
        pictured = all(name.lower().endswith(IMAGES) for name in self.ids)
        return folders_of(self.ids) if pictured else {}

    def columns(self) -> Collection[str]:
        """Return the names of the columns that the features come from."""
        if isinstance(self.data, Graph):
            nodes = self.data.nodes
            return nodes.encoding.names if nodes.encoding else nodes.names or ()
        return getattr(self.data, "columns", None) or ()


def as_items(inputs: Inputs) -> Items:
    """Return the inputs with their ids. Those that bring none are numbered from 0."""
    if isinstance(inputs, Items):
        return inputs
    if isinstance(inputs, str | os.PathLike):
        path = Path(inputs)
        path.stat()  # for a plain error about a missing file
        pictured = path.is_dir() or path.suffix.lower() in IMAGES
        inputs = Images.at(path) if pictured else read_embeddings(path)
    if isinstance(inputs, list | tuple) and inputs:
        if isinstance(inputs[0], str | os.PathLike):
            inputs = Images([*map(str, inputs)], inputs)
        elif hasattr(inputs[0], "getexif"):  # PIL's images
            inputs = Images([*map(str, range(len(inputs)))], inputs)
    if is_graph(inputs) and not sp.issparse(inputs):  # as in scikit-learn, that holds features
        inputs = as_graph(inputs)
    if isinstance(inputs, Images | Graph):
        return Items(inputs.ids, inputs)
    rows = Rows.of("the inputs", inputs)
    return Items(rows.ids or [*map(str, range(len(rows.values)))], rows)
