import re
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

from dgi.settings import Settings

ROOT = Path(__file__).parents[1]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "datasets", tmp_path / "datasets")
    monkeypatch.chdir(tmp_path)
    exec(code, {})


def test_every_setting_is_documented():
    page = (ROOT / "docs/models.md").read_text("utf-8")
    assert [f.name for f in fields(Settings) if f"| `{f.name}` |" not in page] == ["preset"]
