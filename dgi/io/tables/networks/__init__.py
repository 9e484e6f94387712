"""Files that hold a whole graph, as a table of its edges and a table of its nodes."""

from dataclasses import replace
from pathlib import Path

from dgi.errors import DGIError
from dgi.io.tables.dialect import Dialect
from dgi.io.tables.files import extension
from dgi.io.tables.networks.matrix_market import read_matrix_market
from dgi.io.tables.networks.network import Network, as_tables
from dgi.io.tables.networks.text_formats import parse_adjlist, parse_gml, parse_pajek, parse_sif
from dgi.io.tables.networks.xml_formats import parse_gexf, parse_graphml

_PARSERS = {
    ".graphml": parse_graphml,
    ".gexf": parse_gexf,
    ".gml": parse_gml,
    ".net": parse_pajek,
    ".sif": parse_sif,
    ".adjlist": parse_adjlist,
}
NETWORK_EXTENSIONS = (".mtx", *_PARSERS)


def is_network(path: Path) -> bool:
    """Tell whether a file holds a whole graph, by its extension."""
    return extension(path) in NETWORK_EXTENSIONS


def read_network(
    path: Path, dialect: Dialect, id_column: object, bipartite: bool = False, directed: bool = False
) -> Network:
    """Read a graph file. `id_column` is a node attribute to name the nodes by.

    If the graph is to be `directed`, an edge with no direction gets a row for each.
    """
    kind = extension(path)
    try:
        if kind == ".mtx":
            return read_matrix_market(path, bipartite)
        if bipartite:
            raise DGIError(f"{path} gives each node an id of its own; leave out --bipartite")
        parsed = _PARSERS[kind](path, dialect)
    except DGIError, MemoryError, OSError:
        raise
    except RecursionError as error:
        raise DGIError(f"{path} is nested too deeply; save it without nested graphs") from error
    except Exception as error:  # the parsers let all kinds through for a damaged file
        raise DGIError(f"{path} cannot be read as {kind[1:]}: {str(error).strip()}") from error
    if id_column is not None:
        parsed = replace(parsed, named_by=str(id_column))
    network = as_tables(path, parsed, directed)
    network.edges.dialect = Dialect(encoding=dialect.encoding)
    return network
