"""The error for input that the user can correct, and the wording that its messages share."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from importlib import import_module
from itertools import islice
from math import dist, hypot
from types import ModuleType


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


def require_extra(module: str, extra: str, job: str) -> ModuleType:
    """Import a module that only an extra installs, or say which extra `job` needs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise DGIError(f"{job} needs the extra: pip install '.[{extra}]'") from error


def require_unchanged(model: str, then: Sequence[float], now: Sequence[float]) -> None:
    """Fail if a pretrained model's fingerprint differs from the one that a fit recorded."""
    if then and (len(then) != len(now) or dist(then, now) > 0.02 * hypot(*then)):
        raise DGIError(f"{model!r} is no longer the model that this one was fitted with; fit again")
