"""From the columns of a node table to a matrix of numbers."""

from dgi.features.attributes import Attributes, Column, Features, stacked
from dgi.features.cells import CellError
from dgi.features.encoding import Encoding, Field

__all__ = ["Attributes", "CellError", "Column", "Encoding", "Features", "Field", "stacked"]
