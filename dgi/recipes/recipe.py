"""Reading a recipe."""

import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from dgi.errors import DGIError, require_known


@dataclass(frozen=True)
class Recipe:
    """`model` holds arguments of the `method`, and `published` a paper's score in percent.

    An `inductive` fit never sees a validation or test node.
    """

    name: str
    dataset: str
    model: dict[str, Any] = field(default_factory=dict)
    published: float | None = None
    probe: str = "standard"
    inductive: bool = False
    method: str = "DGI"


def read_recipe(name: str) -> Recipe:
    """A built-in recipe, or the one in a file whose name ends in .toml."""
    built_in = {
        Path(file.name).stem: file for file in files(__package__).iterdir() if ".toml" in file.name
    }
    if name.lower().endswith(".toml"):
        content = Path(name).read_bytes()
    else:
        content = built_in[require_known("recipe", name.lower(), sorted(built_in))].read_bytes()
    try:
        entries = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise DGIError(f"{name} is not valid TOML: {error}") from error
    kinds: dict[str, Any] = {
        "dataset": str,
        "model": dict,
        "published": int | float,
        "probe": str,
        "inductive": bool,
        "method": str,
    }
    for key, value in entries.items():
        if not isinstance(value, kinds[require_known(f"key in {name}:", key, kinds)]):
            raise DGIError(f"{name}: {key} cannot be {value!r}")
    if "dataset" not in entries:
        raise DGIError(f"{name} names no dataset")
    return Recipe(Path(name).stem, **entries)
