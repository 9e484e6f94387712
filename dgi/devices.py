"""Choosing a device, seeding it, and judging what it can hold."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from dgi.errors import DGIError
from dgi.isolation import taking_turns
from dgi.memory import ALWAYS_FITS, total_memory

log = logging.getLogger(__name__)


def pick_device(name: str | torch.device, distributed: bool = False) -> torch.device:
    """Return the device for "auto", "cpu", "cuda" or "cuda:N". Each worker gets its own GPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and _has_kernels() else "cpu"
    if distributed and str(name) == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if str(name) not in present:
        choices = ", ".join(present)
        raise DGIError(f"there is no device {str(name)!r} to use; choose auto, {choices}")
    return torch.device(name)


@cache
def _has_kernels() -> bool:
    """Tell whether the GPU runs torch's code. Each wheel leaves some older GPUs out."""
    try:
        torch.ones(1, device=f"cuda:{os.environ.get('LOCAL_RANK', 0)}").add_(1).item()
    except RuntimeError as error:
        log.warning("using the CPU, as torch cannot use the GPU: %s", str(error).splitlines()[0])
        return False
    return True


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for this block, users' own parts included, and then restore its random state."""
    gpus = [device] if device.type == "cuda" else []
    with taking_turns(), torch.random.fork_rng(gpus, device_type="cuda"):
        seed_torch(seed, device)
        yield


def seed_torch(seed: int, device: torch.device) -> None:
    """Seed torch's generator on the CPU, and on `device` if that is a GPU."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)


def fits(size: int, device: torch.device) -> bool:
    """Tell whether `size` bytes are under half of all the device's memory.

    What is free would serve better, but then the same fit would not repeat, or resume.
    """
    return size < ALWAYS_FITS or 2 * size < memory_of(device)


def memory_of(device: torch.device) -> int:
    """Return all the device's memory, in bytes."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return total_memory()


def is_crowded(size: int, device: torch.device) -> bool:
    """Tell whether `size` bytes would take more than half of what is now free on a GPU."""
    if device.type != "cuda" or size < ALWAYS_FITS:
        return False
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return 2 * size > torch.cuda.mem_get_info(device)[0] + cached
