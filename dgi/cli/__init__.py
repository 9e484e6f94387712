"""The `dgi` command. Each subcommand imports torch only when it runs, so that help is instant."""

import gc
import logging
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from dgi import __version__
from dgi.cli.answers import classify, cluster, outliers
from dgi.cli.convert import convert
from dgi.cli.cpc import cpc
from dgi.cli.devise import devise
from dgi.cli.embed import embed
from dgi.cli.evaluate import evaluate, similar
from dgi.cli.inspect import inspect
from dgi.cli.links import links
from dgi.cli.options import is_leader
from dgi.cli.run import demo, run
from dgi.errors import DGIError

_TRACEBACK = "--traceback"
_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory")

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo,
    inspect,
    embed,
    links,
    classify,
    cluster,
    outliers,
    evaluate,
    convert,
    cpc,
    run,
):
    app.command()(command)
app.command(context_settings={"ignore_unknown_options": True})(similar)  # an id may be -5
app.add_typer(devise, name="devise")


@app.callback(invoke_without_command=True)
def _dgi(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", help="Show the version."),
    _: bool = typer.Option(False, _TRACEBACK, help="Show where an error arose."),
) -> None:
    """Turn a graph into node embeddings with Deep Graph Infomax."""
    if version or context.invoked_subcommand is None:
        typer.echo(__version__ if version else context.get_help())
        raise typer.Exit


def program() -> None:
    """Run the command line as a process of its own, and exit with its status."""
    # Searching torch's modules for cycles, while they load and again at exit, costs half a second.
    gc.set_threshold(1_000_000)
    # torch then asks Linux for huge pages, as NumPy does. Small ones can double a step's time.
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    status = main()
    if "triton" not in sys.modules:  # it would report its frozen objects as leaks
        gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Bad input gives one line on stderr."""
    log = logging.getLogger("dgi")
    handler = logging.StreamHandler()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO if is_leader() else logging.ERROR)
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        rest = [argument for argument in arguments if argument != _TRACEBACK]
        return int(app(rest, prog_name="dgi", standalone_mode=False) or 0)
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except Exception as error:
        if _TRACEBACK in arguments:
            raise
        return _fail(_explained(error))
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, DGIError | OSError):
        return str(error)
    in_torch = isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(str(error))
    if in_torch or isinstance(error, MemoryError):
        return "out of memory; a smaller --dim or --batch-size needs less, and so does dgi convert"
    return f"unexpected {type(error).__name__}: {error}; {_TRACEBACK} shows where it arose"


def _fail(message: str, status: int = 1) -> int:
    print("error:", *message.splitlines(), file=sys.stderr)
    return status
