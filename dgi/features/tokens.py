"""Categories, tags and words. Each cell becomes tokens, and each known token a column of flags."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from dgi.features.cells import as_text, is_filled, is_list
from dgi.typing import Integers

# These scripts leave no space between words, so each character stands for one.
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\pM*)"
# As Python prints NumPy's and torch's values.
_NUMPY_SCALAR = r"np\.\w+\(([^()]*)\)"
_ARRAY = r"(?s)^(?:array|tensor)\((\[.*\])[^\]]*\)$"
BRACKETED = r"\[.*\]|\{.*\}|(?:array|tensor)\(\[.*\)"


class Tokens(NamedTuple):
    """The tokens of a column: `texts[i]` stands in row `rows[i]`."""

    texts: pa.Array
    rows: Integers


def tokens(cells: pa.Array, kind: str, spelled: bool = False) -> Tokens:
    """Return the tokens of a column of the kind "category", "tags" or "text".

    With `spelled`, a category or tag reads as it was first written, and not in lower case.
    """
    if kind == "text":
        return _filled(*_flattened(pc.ascii_split_whitespace(_spaced(as_text(cells, "NFKC")))))
    if kind == "tags":
        texts, rows = pieces(cells, "[,;|]")
    else:
        texts = as_text(cells)
        rows = np.arange(len(cells))
    texts = _without_point_zero(texts)
    # "Paris." is paris, but the genotypes AA, Aa and aa differ.
    plain = pc.utf8_rtrim(pc.utf8_lower(as_text(texts, "NFKC")), ".")
    folded = pc.if_else(pc.greater(pc.utf8_length(plain), 2), plain, texts)
    return _filled(texts.take(pc.index_in(folded, folded)) if spelled else folded, rows)


def exact_tokens(cells: pa.Array) -> Tokens:
    """Return each filled cell, or each item of a list, as one token in its own spelling."""
    if is_list(cells):
        return pieces(cells, "")
    return _filled(_without_point_zero(as_text(cells)), np.arange(len(cells)))


def pieces(cells: pa.Array, separator: str) -> Tokens:
    """Return the items of lists, or of texts such as `a|b` and `["a", "b"]`."""
    if is_list(cells):
        items, rows = _flattened(cells)
        return Tokens(as_text(items), rows)
    texts = as_text(cells)
    if pc.any(pc.match_substring(texts, "(")).as_py():
        texts = pc.replace_substring_regex(texts, _NUMPY_SCALAR, r"\1")
        texts = pc.replace_substring_regex(texts, _ARRAY, r"\1")
    texts = pc.utf8_trim(texts, "[]{} ")
    items, rows = _flattened(pc.split_pattern_regex(texts, separator))
    return Tokens(pc.utf8_trim(items, "\"' \t\r\n"), rows)


def vocabulary(found: Tokens, least: int = 1) -> list[str]:
    """Return the tokens of `least` rows or more, the most common first, and ties by spelling."""
    coded = found.texts.dictionary_encode()
    shape = (int(found.rows.max(initial=0)) + 1, len(coded.dictionary))
    rows = _flags(found.rows, coded.indices.to_numpy(), shape).count_nonzero(0)
    counted = pa.table({"token": coded.dictionary, "rows": rows}).filter(rows >= least)
    ordered = counted.sort_by([("rows", "descending"), ("token", "ascending")])
    return list(ordered["token"].to_pylist())


def flag_matrix(found: Tokens, known: Sequence[str], rows: int) -> sp.csr_array:
    """Flag the known tokens of each row, as [rows, known]. Other tokens leave no trace."""
    places = pc.index_in(found.texts, pa.array(known, found.texts.type)).fill_null(-1).to_numpy()
    return _flags(found.rows[places >= 0], places[places >= 0], (rows, len(known)))


def _without_point_zero(texts: pa.Array) -> pa.Array:
    """Turn 7.0 back into 7. pandas writes whole numbers so, once their column has a blank."""
    if not pc.any(pc.ends_with(texts, ".0")).as_py():
        return texts
    return pc.replace_substring_regex(texts, r"^(-?\d+)\.0$", r"\1")


def _filled(texts: pa.Array, rows: Integers) -> Tokens:
    filled = is_filled(texts)
    return Tokens(texts.filter(filled), rows[filled])


def _flags(rows: Integers, columns: Integers, shape: tuple[int, int]) -> sp.csr_array:
    return sp.csr_array((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.float32)


def _flattened(lists: pa.Array) -> Tokens:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return Tokens(lists.flatten(), np.repeat(np.arange(len(lists)), lengths))


def _spaced(texts: pa.Array) -> pa.Array:
    words = pc.replace_substring_regex(pc.utf8_lower(texts), r"[^\pL\pM\pN ]+", " ")
    return pc.replace_substring_regex(words, _UNSPACED, r" \1 ")
