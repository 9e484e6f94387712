"""Names for the types that the packages pass to each other."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

type PathLike = str | os.PathLike[str]
# A matrix of shape [nodes, columns], dense or sparse.
type Features = NDArray[np.floating[Any]] | sp.csr_array
# Finished embeddings, of shape [items, dim].
type Vectors = NDArray[np.float32]
type Integers = NDArray[np.integer[Any]]
type Floats = NDArray[np.floating[Any]]
type Flags = NDArray[np.bool_]
# Some rows of an array.
type Index = slice | Integers
# Ids as a user gives them, which are compared as text. None stands for all.
type Ids = Iterable[object] | None
# A JSON object, as in a model file.
type Record = dict[str, Any]
