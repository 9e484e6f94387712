"""Choosing a device, and seeding it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dgi.errors import DGIError


def pick_device(name: str | torch.device) -> torch.device:
    """The device for "auto", "cpu", "cuda" or "cuda:N"."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if str(name) not in present:
        raise DGIError(
            f"there is no device {str(name)!r} to use; choose auto, {', '.join(present)}"
        )
    return torch.device(name)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for this block, users' own parts included, and then restore its random state."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield
