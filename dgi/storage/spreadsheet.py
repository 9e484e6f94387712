"""Keeping text in CSV files from running as a spreadsheet formula."""

import pyarrow as pa
import pyarrow.compute as pc

# Leading apostrophes count as part of the risk, so that one can always be taken off again.
_RISKY = r"^'*\s*[=+\-@]"
# A sign before a lone word or number calls nothing, and such ids (-5, @ann) are common.
_HARMLESS = r"^'*[+\-@]([\pL\pN_.]*|[0-9.]+[eE][+\-][0-9]+)$"


def escape(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before each text that could be a formula."""
    return pc.if_else(_formulas(texts), pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def unescape(texts: pa.Array) -> pa.Array:
    """Undo `escape`."""
    marked = pc.starts_with(texts, "'")
    if not pc.any(marked).as_py():
        return texts
    return pc.if_else(pc.and_(marked, _formulas(texts)), pc.utf8_slice_codeunits(texts, 1), texts)


def _formulas(texts: pa.Array) -> pa.Array:
    risky, harmless = (pc.match_substring_regex(texts, kind) for kind in (_RISKY, _HARMLESS))
    return pc.and_not(risky, harmless)
