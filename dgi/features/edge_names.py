"""The usual names of the columns that give an edge its relation and time, and a node its type."""

import re
from collections.abc import Mapping

from dgi.features.attributes import Column
from dgi.features.kinds import infer_kind
from dgi.features.numbers import plain_numbers

RELATIONS = (
    *("relation", "relationship", "predicate", "interaction", "rel"),
    *("edge_type", "relation_type", "etype", ":type", "type"),
)
NODE_TYPES = ("node_type", "ntype", "type", ":label")
_TIMES = re.compile(r"(?i)(.*[\W_])?(time|timestamp|date|datetime|step|timestep|ts|year)|.*_at")
_SAMPLED_ROWS = 2000


def time_column(columns: Mapping[str, Column]) -> str | None:
    """Return the first column of dates, or else the first of numbers that is named as a time."""
    kinds = {}
    for name, column in columns.items():
        if not column.is_matrix:
            cells = column.cells[:_SAMPLED_ROWS]
            floats = plain_numbers(cells, column.decimal)
            kinds[name] = column.kind or infer_kind(name, Column(cells), floats)
    dates = [name for name, kind in kinds.items() if kind.startswith("date")]
    named = [name for name, kind in kinds.items() if kind == "number" and _TIMES.fullmatch(name)]
    return next(iter(dates + named), None)
