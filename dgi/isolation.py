"""Running the same way whatever modes, threads and forks the calling program has set up."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps

import torch

from dgi.text_device import text_device


class _Process:
    forked = False
    # torch's random state and default dtype belong to the process, so their users take turns.
    lock = threading.RLock()


def _after_fork() -> None:
    _Process.forked = True
    _Process.lock = threading.RLock()  # the thread that held the old one may not exist here


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def is_forked() -> bool:
    """Tell whether this process is a fork. GNU OpenMP's threads do not survive one."""
    return _Process.forked


@contextmanager
def taking_turns() -> Iterator[None]:
    """Keep other threads from changing torch's global state during this block."""
    with _Process.lock:
        yield


def isolated[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Make a public function or an estimator's method run under torch's default modes."""

    @wraps(function)
    def wrapped(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with ExitStack() as stack:
            if torch.is_inference_mode_enabled():
                stack.enter_context(torch.inference_mode(False))
            for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
                stack.enter_context(torch.autocast(kind, enabled=False))
            if torch.get_default_device().type != "cpu":
                stack.enter_context(torch.device("cpu"))
            if torch.get_default_dtype() != torch.float32 or _Float32.active:
                stack.enter_context(_Float32.default())
            if is_forked():
                stack.enter_context(_one_thread())
            if arguments and hasattr(arguments[0], "run_options"):
                stack.enter_context(text_device(getattr(arguments[0], "device", None)))
            return function(*arguments, **keywords)

    return wrapped


class _Float32:
    active = 0  # while it is, another thread's call must wait, or the dtype would change under it

    @classmethod
    @contextmanager
    def default(cls) -> Iterator[None]:
        with taking_turns():
            cls.active += 1
            previous = torch.get_default_dtype()
            torch.set_default_dtype(torch.float32)
            try:
                yield
            finally:
                torch.set_default_dtype(previous)
                cls.active -= 1


@contextmanager
def _one_thread() -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)  # for good, as more would hang this process sooner or later
    with threadpool_limits(1, "openmp"):  # scikit-learn brings its own
        yield
