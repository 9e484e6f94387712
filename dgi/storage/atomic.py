"""Writing files so that a failure harms nothing."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dgi.errors import DGIError
from dgi.typing import PathLike


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it is whole and on disk."""
    check_outputs([path])
    target = Path(path).resolve()
    draft = target.with_name(f".dgi-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():  # a private file stays private
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def syncing(file: BinaryIO) -> Iterator[Callable[[], None]]:
    """Yield a call that starts putting `file` on disk, so that little is left to do at its end."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lambda: None)

        def sync() -> None:
            nonlocal running
            if running.done():
                running.result()  # the system reports a failed write only once
                running = pool.submit(os.fsync, file.fileno())

        yield sync
        running.result()


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse paths that cannot be written or would replace an input. Call it before long work."""
    taken = [Path(path).resolve() for path in inputs]
    for output in outputs:
        path = Path(output).resolve()
        if path.exists() and not path.is_file():
            raise DGIError(f"cannot write {output}: it is not a regular file")
        if not path.parent.is_dir():
            raise DGIError(f"cannot write {output}: its folder does not exist")
        if not all(os.access(place, os.W_OK) for place in (path, path.parent) if place.exists()):
            raise DGIError(f"cannot write {output}: permission denied")
        folders = path.parents if path.exists() else ()
        if any(_same_file(path, other) or other in folders for other in taken):
            raise DGIError(f"cannot write {output}: this run also reads or writes that file")
        taken.append(path)


def _same_file(path: Path, other: Path) -> bool:
    return path == other or (path.exists() and other.exists() and path.samefile(other))
