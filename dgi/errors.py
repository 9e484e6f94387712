"""The error for input that the user can correct, and the wording that its messages share."""

from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice


class DGIError(ValueError):
    """Bad input. The message is one line that names the cause."""


def few(items: Collection[object], limit: int = 5) -> str:
    """Quote the first items of a collection that may be long."""
    shown = ", ".join(repr(item) for item in islice(items, limit))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def require_known(kind: str, name: str, choices: Collection[str]) -> str:
    """Return `name` if it is one of `choices`, and otherwise fail with the nearest."""
    if isinstance(name, str) and name in choices:
        return name
    nearest = get_close_matches(str(name), choices, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {few(choices, 20)}"
    raise DGIError(f"unknown {kind} {name!r}; {hint}")
