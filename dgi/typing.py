"""Names for the types that the packages pass to each other."""

import os
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

PathLike: TypeAlias = str | os.PathLike[str]
# A matrix of shape [nodes, columns], dense or sparse.
Features: TypeAlias = NDArray[np.floating[Any]] | sp.csr_array
# Finished embeddings, of shape [items, dim].
Vectors: TypeAlias = NDArray[np.float32]
Integers: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Flags: TypeAlias = NDArray[np.bool_]
# Some rows of an array.
Index: TypeAlias = slice | Integers
# Ids as a user gives them, which are compared as text. None stands for all.
Ids: TypeAlias = Iterable[object] | None
# A JSON object, as in a model file.
Record: TypeAlias = dict[str, Any]
