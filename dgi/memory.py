"""Refusing, before it starts, a job that cannot fit in memory."""

from pathlib import Path

from dgi.errors import DGIError

ALWAYS_FITS = 1 << 28


def total_memory() -> int:
    """Return the machine's memory in bytes, or its container's if that is less."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # by cgroup version
        path = Path("/sys/fs/cgroup", name)
        if path.exists() and path.read_text().strip().isdigit():
            limits.append(int(path.read_text()))
    return int(min(limits))


def require_memory(size: float, job: str, remedy: str) -> None:
    """Fail with `remedy` if `job` needs more than all the memory. `size` is in bytes."""
    if size > ALWAYS_FITS and size > total_memory():
        needs = f"needs about {size / 1e9:,.1f} GB of memory"
        raise DGIError(f"{job} {needs}, and there are {total_memory() / 1e9:,.1f}; {remedy}")
