"""The `dgi` command. Each subcommand imports torch only when it runs, so that help is instant."""

import gc
import logging
import sys
from collections.abc import Sequence

import typer

from dgi import __version__
from dgi.cli.convert import convert
from dgi.cli.embed import embed
from dgi.cli.options import is_leader
from dgi.cli.run import demo, run
from dgi.errors import DGIError

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, embed, convert, run):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _dgi(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", help="Show the version."),
) -> None:
    """Turn a graph into node embeddings with Deep Graph Infomax."""
    if version or context.invoked_subcommand is None:
        typer.echo(__version__ if version else context.get_help())
        raise typer.Exit


def program() -> None:
    # Searching torch's modules for cycles, while they load and again at exit, costs half a second.
    gc.set_threshold(1_000_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Bad input gives one line on stderr."""
    log, handler = logging.getLogger("dgi"), logging.StreamHandler()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO if is_leader() else logging.ERROR)
    try:
        return int(app(arguments, prog_name="dgi", standalone_mode=False) or 0)
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except DGIError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "memory" not in str(error):  # torch's way to say it
            raise
        return _fail(
            "out of memory; a smaller --dim or --batch-size needs less, and so does dgi convert"
        )
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _fail(message: str, status: int = 1) -> int:
    print("error:", *message.splitlines(), file=sys.stderr)
    return status
