"""Everything that a user can say about how to read a graph's files."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Protocol

from dgi.errors import DGIError, require_known
from dgi.features import Encoding
from dgi.features.kinds import KINDS
from dgi.graph import Schema
from dgi.io.meaning import Name
from dgi.io.tables import Dialects
from dgi.settings import Columns

log = logging.getLogger(__name__)


class Fitted(Protocol):
    """A model."""

    schema_: Schema


@dataclass
class Reading:
    """The keywords of `read_graph`. `notes` collects what was made of the files."""

    dialects: Dialects
    directed: bool = False
    bipartite: bool = False
    source_column: Name | None = None
    target_column: Name | None = None
    weight_column: Name | None = None
    id_column: Sequence[Name] = ()
    label_column: Sequence[Name] = ()
    exclude: Sequence[Name] = ()
    types: Mapping[Name, str] = field(default_factory=dict)
    text_model: str | None = None
    exact_ids: bool = False
    like: Fitted | None = None
    notes: list[str] = field(default_factory=list, init=False)

    @classmethod
    def of(cls, sources: Sequence[Any], options: Mapping[str, Any]) -> "Reading":
        known = [*(own.name for own in fields(cls)[1:] if own.init), *Dialects.NAMES]
        given = {require_known("option", k, known): v for k, v in options.items() if v is not None}
        dialects = {name: given.pop(name) for name in Dialects.NAMES if name in given}
        for name in ("id_column", "label_column", "exclude"):
            if isinstance(given.get(name), str | int):
                given[name] = [given[name]]
        reading = cls(Dialects(dialects, sources), **given)
        for kind in reading.types.values():
            require_known("type", kind, KINDS)
        if reading.like is not None:
            fixed = [kind for kind in reading.types.values() if not kind.startswith("date-")]
            if reading.encoding is not None and (fixed or reading.text_model):
                raise DGIError("--type and --text-model cannot change how a saved model reads")
            reading.directed |= reading.like.schema_.directed
            reading.bipartite |= reading.known.bipartite
        return reading

    @property
    def known(self) -> Columns:
        return Columns() if self.like is None else self.like.schema_.columns

    @property
    def encoding(self) -> Encoding | None:
        return None if self.like is None else self.like.schema_.encoding

    def note(self, text: str, level: int = logging.INFO) -> None:
        self.notes.append(text)
        log.log(level, "%s", text)

    def warn(self, text: str) -> None:
        self.note(text, logging.WARNING)
