"""The package's log, which says how a run reads its input and how it trains."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the log, for a fit that would only repeat what the model's own has said."""
    log = logging.getLogger("dgi")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
