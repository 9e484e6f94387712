"""word2vec's and GloVe's text format: on each line a token, and then its numbers."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.features.cells import flags
from dgi.io.tables import Dialect
from dgi.io.tables.files import open_text
from dgi.io.tables.roles import is_number

_BLOCK_CHARACTERS = 1 << 23


def read_word_vectors(path: Path) -> tuple[list[str], NDArray[np.float32]]:
    """Tokens stay as they are. Those of published files have all kinds of spaces in them."""
    tokens: list[str] = []
    blocks, stated, dim, above = [], None, 0, 0
    with open_text(path, Dialect()) as text:
        for block in iter(lambda: text.readlines(_BLOCK_CHARACTERS), []):
            lines = pc.ascii_trim_whitespace(pa.array(block, pa.large_string()))
            numbers = above + 1 + np.flatnonzero(filled := flags(pc.not_equal(lines, "")))
            lines, above = lines.filter(filled), above + len(block)
            if not dim and len(lines):
                first = pc.ascii_split_whitespace(lines[:1])[0].as_py()
                dim = len(first) - 1
                if dim == 1 and all(map(str.isdecimal, first)):  # word2vec's counts
                    (stated, dim), lines, numbers = map(int, first), lines[1:], numbers[1:]
                if not dim:
                    raise DGIError(f"{path} must have a token and then numbers on each line")
            if len(lines):
                own, values = _parsed(path, lines, numbers, dim)
                tokens += own
                blocks.append(values)
    if stated not in (None, len(tokens)):
        raise DGIError(f"{path} is cut off: it has {len(tokens):,} of its {stated:,} vectors")
    return tokens, np.concatenate(blocks or [np.empty((0, 0), np.float32)])


def _parsed(path: Path, lines: pa.Array, numbers: Any, dim: int) -> tuple[list[str], Any]:
    rows = pc.ascii_split_whitespace(lines, max_splits=dim, reverse=True)
    tokens = pc.list_element(rows, 0).to_pylist()
    ragged = pc.list_value_length(rows).to_numpy() != dim + 1
    ragged |= np.array([" " in one and is_number(one.rpartition(" ")[2]) for one in tokens])
    if not ragged.any():
        try:
            return tokens, pc.list_slice(rows, 1).flatten().cast(pa.float32()).to_numpy().reshape(
                -1, dim
            )
        except pa.ArrowInvalid:
            ragged = np.array([not _are_floats(row.values[1:]) for row in rows])
    at = int(ragged.argmax())
    token = tokens[at].partition(" ")[0]
    raise DGIError(f"{path}, line {numbers[at]}: {token!r} must be followed by {dim} numbers")


def _are_floats(cells: pa.Array) -> bool:
    try:
        cells.cast(pa.float32())
    except pa.ArrowInvalid:
        return False
    return True
