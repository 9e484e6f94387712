"""The flags that say how to read files, declared once for the commands that take them."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any

from typer import Option

from dgi.errors import DGIError

_Command = Callable[..., None]


def _one(help: str, metavar: str = "COLUMN") -> Any:
    return Annotated[str | None, Option(help=help, metavar=metavar)]


def _several(help: str, metavar: str = "COLUMN", *names: str) -> Any:
    return Annotated[list[str] | None, Option(*names, help=help, metavar=metavar)]


def _switch(name: str, help: str) -> Any:
    return Annotated[bool | None, Option(name, help=help)]


EDGES = {
    "source_column": _one("Default: source, or the first. A number counts from 0."),
    "target_column": _one("Default: target, or the next."),
    "weight_column": _one("Default: weight, if there is one."),
    "directed": _switch("--directed", "Only targets see their sources."),
    "bipartite": _switch("--bipartite", "Sources and targets are different nodes."),
    "exact_ids": _switch("--exact-ids", "Ids such as 7 and 7.0 are different nodes."),
}
NODES = {
    "id_column": _several("Default: id, or the first."),
    "label_column": _several("Never used as a feature; -1 is the last."),
    "exclude": _several("A node column to leave out; repeatable."),
    "types": _several(
        "number, boolean, date, date-dmy, date-mdy, category, tags, text or vector.",
        "COLUMN=TYPE",
        "--type",
    ),
    "text_model": _one("A Hugging Face sentence encoder for text columns.", "NAME"),
}
DIALECT = {
    "header": _several("Whether the first row names the columns.", "[FILE=]yes|no"),
    "delimiter": _several("A character, tab or space.", "[FILE=]CHAR"),
    "decimal": _several("The decimal mark.", "[FILE=].|,"),
    "encoding": _several("Default: Unicode.", "[FILE=]NAME"),
    "quotes": _several('Whether " encloses cells.', "[FILE=]yes|no"),
    "comments": _several("Whether # and % start comments.", "[FILE=]yes|no"),
    "skip_rows": _several("Lines above the table.", "[FILE=]N"),
    "sheet": _several("Of a workbook.", "[FILE=]NAME"),
}


def with_reading(flags: dict[str, Any]) -> Callable[[_Command], _Command]:
    """Add `flags` to a command, which gets those that were given as `read_graph`'s keywords."""

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def wrapped(**arguments: Any) -> None:
            given = {name: value for name in flags if (value := arguments.pop(name))}
            command(**arguments, reading={k: _parsed(k, v) for k, v in given.items()})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
        kind = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(k, kind, default=None, annotation=v) for k, v in flags.items()]
        wrapped.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        wrapped.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
        return wrapped

    return decorate


def _parsed(name: str, value: Any) -> Any:
    if name == "types":
        if unpaired := [one for one in value if "=" not in one]:
            raise DGIError(f"--type takes COLUMN=TYPE, as in zip=category, not {unpaired[0]!r}")
        return _pairs(value)
    return _pairs(value) if name in DIALECT else value


def _pairs(values: Sequence[str]) -> dict[str | None, str]:
    """`key=value`, where the value may itself be "=" and a lone value has the key None."""
    splits = ((one, one[:-1].rfind("=")) for one in values)
    return {one[:at] if at > 0 else None: one[at + 1 :] for one, at in splits}
