"""The weights of edges, from a column of numbers or of networkx's attributes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.features.cells import flags, is_text, matches, refuse
from dgi.features.numbers import numbers
from dgi.io.tables.table import Chunk
from dgi.typing import Floats


def read_weights(chunk: Chunk, name: str) -> Floats:
    """Return the edges' weights, from a column of numbers or of networkx's attributes."""
    with chunk.reading(name) as cells:
        written = cells
        if holds_attributes(cells):
            found = pc.extract_regex(cells, r"'weight': (?:np\.\w+\()?(?P<w>[^,})]+)")
            written = pc.struct_field(found, "w").fill_null("1")
        advice = "; fix it, choose another --weight-column, or pass --unweighted"
        values = numbers(written, chunk.table.decimal, advice).values
        remedy = "; fix it, or pass --unweighted"
        refuse(cells, np.isnan(values), f"is not a number, and every edge needs a weight{remedy}")
        refuse(cells, values < 0, f"is negative, which no weight may be{remedy}")
        return values


def holds_attributes(cells: pa.Array) -> bool:
    """Tell whether the cells are dictionaries, as networkx writes an edge's attributes."""
    return is_text(cells) and bool(len(cells)) and bool(matches(cells[:1], r"\{('.*)?\}")[0])


def networkx_weights(chunk: Chunk) -> str | None:
    """Return the column in which `networkx.write_edgelist` put weights, if there is one."""
    name = chunk.table.names[-1]
    cells = chunk.cells(name)
    weighted = holds_attributes(cells) and flags(pc.match_substring(cells, "'weight':")).any()
    return name if weighted else None
