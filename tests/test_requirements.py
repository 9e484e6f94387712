import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_tests_run_at_each_declared_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [project["optional-dependencies"][name] for name in ("audio", "images", "text")]
    requirements = [line for group in (project["dependencies"], *extras) for line in group]
    lowest = {re.sub(r">=([^,]+).*", r"==\1", line) for line in requirements}
    pinned = (ROOT / "constraints.txt").read_text("utf-8").lower().replace("_", "-").split()
    assert lowest - set(pinned) == set()
