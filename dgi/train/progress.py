"""The progress bar."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, track


@contextmanager
def progress_bar(total: int | None, show: bool, done: int = 0) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each step's loss. Only a terminal or a notebook gets a bar."""
    console = Console(stderr=True)
    if not (show and (console.is_terminal or console.is_jupyter)):
        yield lambda _: None
        return
    text = TextColumn("step {task.completed:.0f}  loss {task.fields[loss]:.4f}")
    columns = (BarColumn(), text, TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total, completed=done, loss=0.0)
        yield lambda loss: bar.update(task, advance=1, loss=loss)


def counting[T](items: Sequence[T], what: str, show: bool) -> Iterable[T]:
    """Return `items`. With `show`, a terminal or a notebook gets a bar as they are read."""
    console = Console(stderr=True)
    shown = show and (console.is_terminal or console.is_jupyter)
    return track(items, what, console=console, transient=True) if shown else items
