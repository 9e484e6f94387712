"""Print each requirement of the package and its extras, pinned to its declared lower bound."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = [project["optional-dependencies"][name] for name in ("audio", "images", "text")]
for requirement in sum(extras, project["dependencies"]):
    print(requirement.replace(">=", "=="))
