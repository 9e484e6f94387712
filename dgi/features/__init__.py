"""From the columns of a node table to a matrix of numbers."""

from dgi.features.attributes import Attributes, Column, NodeTypes
from dgi.features.cells import CellError
from dgi.features.encoding import Encoding, Field
