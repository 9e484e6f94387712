"""The flags that say how to read files, declared once for the commands that take them."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from dgi.errors import DGIError
from dgi.text_device import text_device

type _Command = Callable[..., None]


def _single(help: str, metavar: str = "COLUMN") -> Any:
    return Annotated[str | None, Option(help=help, metavar=metavar)]


def _several(help: str, metavar: str = "COLUMN", *names: str) -> Any:
    return Annotated[list[str] | None, Option(*names, help=help, metavar=metavar)]


def _switch(name: str, help: str) -> Any:
    return Annotated[bool | None, Option(name, help=help)]


EDGES = {
    "source_column": _single("Default: source, or the first. A number counts from 0."),
    "target_column": _single("Default: target, or the next."),
    "weight_column": _single("Default: weight, if there is one."),
    "unweighted": _switch("--unweighted", "Use no weights."),
    "relation_column": _single("Default: relation or type, if there is one."),
    "time_column": _single("Default: the first of dates, or one called time."),
    "where": _several("Keep only the edges with one of these values.", "COLUMN=A,B"),
    "typed": _switch("--typed", "A key column's name is its nodes' type."),
    "directed": _switch("--directed", "Only targets see their sources."),
    "bipartite": _switch(
        "--bipartite/--no-bipartite", "Whether sources and targets are different nodes."
    ),
    "exact_ids": _switch("--exact-ids", "Ids such as 7 and 7.0 are different nodes."),
}
NODES = {
    "id_column": _several("Default: id, or the first."),
    "side": _several("The edge column whose nodes a table lists.", "[FILE=]COLUMN"),
    "node_type_column": _single("Default: type, if the graph has relations."),
    "label_column": _several("Never used as a feature; -1 is the last."),
    "exclude": _several("A column to leave out; repeatable."),
    "types": _several(
        "number, boolean, date, date-dmy, date-mdy, category, tags, text or vector.",
        "COLUMN=TYPE",
        "--type",
    ),
    "text_model": _single("A Hugging Face sentence encoder for text columns.", "NAME"),
}
DIALECT = {
    "header": _several("Whether the first row names the columns.", "[FILE=]yes|no"),
    "delimiter": _several("Such as , or ::, or tab or space.", "[FILE=]TEXT"),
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
            values = {name: arguments.pop(name) for name in flags}
            reading = {
                name: _parsed(name, value)
                for name, value in values.items()
                if value not in (None, [])
            }
            with text_device(arguments.get("device")):
                command(**arguments, reading=reading)

        parameters = dict(inspect.signature(command).parameters)
        del parameters["reading"]
        for name, annotation in flags.items():
            parameters[name] = inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        wrapped.__signature__ = inspect.Signature([*parameters.values()])  # type: ignore[attr-defined]
        wrapped.__annotations__ = {name: entry.annotation for name, entry in parameters.items()}
        return wrapped

    return decorate


def take_dialect(reading: dict[str, Any]) -> dict[str, Any]:
    """Remove the flags of `DIALECT` from `reading`, and return them."""
    return {name: reading.pop(name) for name in DIALECT if name in reading}


def _parsed(flag: str, value: Any) -> Any:
    """Turn each `key=value` of --type or of a dialect flag into an entry of a dictionary."""
    if flag == "where":
        conditions = [text.partition("=") for text in value]
        if not all(sign for _, sign, _ in conditions):
            raise DGIError("--where takes COLUMN=VALUE, as in split=train or split=train,val")
        return {name: values.split(",") for name, _, values in conditions}
    if flag not in ("types", "side", *DIALECT):
        return value
    pairs = {}
    for text in value:
        if flag == "types" and "=" not in text:
            raise DGIError(f"--type takes COLUMN=TYPE, as in zip=category, not {text!r}")
        # The value may itself be "=", and a lone value has the key None.
        sign = text[:-1].rfind("=")
        pairs[text[:sign] if sign > 0 else None] = text[sign + 1 :]
    return pairs
