"""The device for a sentence encoder. It runs deep inside the readers, which know of no device."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

TEXT_DEVICE = ContextVar("text_device", default="auto")


@contextmanager
def text_device(device: object) -> Iterator[None]:
    """Run sentence encoders on `device` within this block. None changes nothing."""
    token = TEXT_DEVICE.set(TEXT_DEVICE.get() if device is None else str(device))
    try:
        yield
    finally:
        TEXT_DEVICE.reset(token)
