"""Refusing, before it starts, a job that cannot fit in memory."""

from pathlib import Path

from dgi.errors import DGIError

ALWAYS_FITS = 1 << 28


def total_memory() -> int:
    """The machine's bytes, or its container's."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # by cgroup version
        path = Path("/sys/fs/cgroup", name)
        if path.exists() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text))
    return int(min(limits))


def require_memory(size: float, job: str, remedy: str) -> None:
    if size > ALWAYS_FITS and size > (total := total_memory()):
        needs = f"needs about {size / 1e9:,.1f} GB of memory, and there are {total / 1e9:,.1f}"
        raise DGIError(f"{job} {needs}; {remedy}")
