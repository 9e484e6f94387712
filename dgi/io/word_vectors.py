"""word2vec's and GloVe's text format: on each line a token, and then its numbers."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError
from dgi.features.cells import is_filled
from dgi.features.numbers import plain_numbers
from dgi.io.tables import Dialect
from dgi.io.tables.files import open_text
from dgi.io.tables.roles import is_number
from dgi.typing import Integers, Vectors

_BLOCK_CHARACTERS = 1 << 23


def read_word_vectors(path: Path) -> tuple[list[str], Vectors]:
    """Return the tokens, with the odd spaces that published ones have, and [tokens, dim]."""
    tokens: list[str] = []
    blocks = []
    stated = None
    dim = lines_read = 0
    with open_text(path, Dialect()) as text:
        while block := text.readlines(_BLOCK_CHARACTERS):
            lines = pc.ascii_trim_whitespace(pa.array(block, pa.large_string()))
            filled = is_filled(lines)
            lines = lines.filter(filled)
            line_numbers = lines_read + 1 + np.flatnonzero(filled)
            lines_read += len(block)
            if not dim and len(lines):
                first = pc.ascii_split_whitespace(lines[:1])[0].as_py()
                dim = len(first) - 1
                if dim == 1 and all(map(str.isdecimal, first)):  # word2vec's counts
                    stated, dim = map(int, first)
                    lines = lines[1:]
                    line_numbers = line_numbers[1:]
                if not dim:
                    raise DGIError(f"{path} must have a token and then numbers on each line")
            if len(lines):
                block_tokens, vectors = _parsed(path, lines, line_numbers, dim)
                tokens += block_tokens
                blocks.append(vectors)
    if stated not in (None, len(tokens)):
        raise DGIError(f"{path} is cut off: it has {len(tokens):,} of its {stated:,} vectors")
    return tokens, np.concatenate(blocks or [np.empty((0, 0), np.float32)])


def _parsed(
    path: Path, lines: pa.Array, line_numbers: Integers, dim: int
) -> tuple[list[str], Vectors]:
    rows = pc.ascii_split_whitespace(lines, max_splits=dim, reverse=True)
    tokens = pc.list_element(rows, 0).to_pylist()
    ragged = pc.list_value_length(rows).to_numpy() != dim + 1
    ragged |= np.array([" " in token and is_number(token.rpartition(" ")[2]) for token in tokens])
    if not ragged.any():
        try:
            values = pc.list_slice(rows, 1).flatten().cast(pa.float32())
            return tokens, values.to_numpy().reshape(-1, dim)
        except pa.ArrowInvalid:
            ragged = np.array([plain_numbers(row.values[1:], None) is None for row in rows])
    bad = int(ragged.argmax())
    token = tokens[bad].partition(" ")[0]
    raise DGIError(f"{path}, line {line_numbers[bad]}: {token!r} must be followed by {dim} numbers")
