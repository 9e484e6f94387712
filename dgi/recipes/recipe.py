"""Reading a recipe."""

import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from dgi.errors import DGIError, require_known
from dgi.typing import Record


@dataclass(frozen=True)
class Recipe:
    """What to fit and score. `model` holds the arguments of the estimator that `method` names.

    `published` is a paper's score in percent, and `published_for` names its method if that is
    another one. An `inductive` fit sees no validation or test node.
    """

    name: str
    dataset: str
    model: Record = field(default_factory=dict)
    published: float | None = None
    probe: str = "standard"
    inductive: bool = False
    method: str = "DGI"
    published_for: str | None = None


def read_recipe(name: str) -> Recipe:
    """Return a built-in recipe, or the one in a file whose name ends in .toml."""
    if name.lower().endswith(".toml"):
        content = Path(name).read_bytes()
    else:
        packaged = files(__package__).iterdir()
        built_in = {Path(file.name).stem: file for file in packaged if ".toml" in file.name}
        content = built_in[require_known("recipe", name.lower(), sorted(built_in))].read_bytes()
    try:
        entries = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise DGIError(f"{name} is not valid TOML: {error}") from error
    kinds: Record = {
        "dataset": str,
        "model": dict,
        "published": int | float,
        "published_for": str,
        "probe": str,
        "inductive": bool,
        "method": str,
    }
    for key, value in entries.items():
        if not isinstance(value, kinds[require_known(f"key in {name}:", key, kinds)]):
            raise DGIError(f"{name}: {key} cannot be {value!r}")
    if "dataset" not in entries:
        raise DGIError(f"{name} names no dataset")
    if entries.get("inductive") and entries.get("method") == "SkipGram":
        raise DGIError(f"{name}: SkipGram cannot be inductive, as an unseen node gets no vector")
    return Recipe(Path(name).stem, **entries)
