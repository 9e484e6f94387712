"""Every kind of table, behind one interface."""

from dgi.io.tables.dialect import Dialect, DialectKeywords, Dialects
from dgi.io.tables.grid import Grid, GridTable
from dgi.io.tables.networks import is_network, read_network
from dgi.io.tables.opening import TableSource, is_matrix, open_file, open_table, read_matrix
from dgi.io.tables.table import Chunk, Table
