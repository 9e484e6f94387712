"""Every kind of table, behind one interface. Nothing here knows what a column is for."""

from dgi.io.tables.dialect import Dialect, Dialects
from dgi.io.tables.grid import Grid, Row
from dgi.io.tables.networks import Network, is_network, read_network
from dgi.io.tables.opening import is_matrix, open_table, read_matrix
from dgi.io.tables.table import Part, Table

__all__ = [
    "Dialect",
    "Dialects",
    "Grid",
    "Network",
    "Part",
    "Row",
    "Table",
    "is_matrix",
    "is_network",
    "open_table",
    "read_matrix",
    "read_network",
]
