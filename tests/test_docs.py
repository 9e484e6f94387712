import re
import shlex
import shutil
from dataclasses import fields
from pathlib import Path
from unittest.mock import patch

import pytest
from typer.main import get_command

import dgi
from dgi import settings
from dgi.cli import app, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WORKED_PAGES = ["README.md"]
WORKED_PAGES += [
    f"docs/{n}.md" for n in ("recommending", "odd-accounts", "labelling", "typed-graphs")
]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "datasets", tmp_path / "datasets")
    monkeypatch.chdir(tmp_path)
    with patch.dict(dgi.mi.BOUNDS):
        exec(code, {})


@pytest.mark.parametrize("page", WORKED_PAGES)
def test_a_pages_commands_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "datasets", tmp_path / "datasets")
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"(?m)^dgi ((?!run ).*)", text(page))  # `run` would download
    assert {main(shlex.split(line, comments=True)) for line in lines} == {0}


@pytest.mark.parametrize(
    ("own", "page"),
    [
        (settings.Settings, "models"),
        (settings.LinkSettings, "recommending"),
        (settings.CPCSettings, "cpc"),
        (settings.DeViSESettings, "devise"),
        (settings.SkipGramSettings, "skipgram-nce"),
        (settings.NCESettings, "skipgram-nce"),
    ],
)
def test_every_setting_is_documented(own, page):
    pages = text(f"docs/{page}.md") + text("docs/models.md").partition("### Training")[2]
    assert {f.name for f in fields(own) if f"`{f.name}`" not in pages} <= {"preset", "density"}


def flags(command):
    own = {name for one in command.params for name in one.opts if name.startswith("--")}
    return own.union(*map(flags, getattr(command, "commands", {}).values()))


def test_the_reference_has_every_flag_and_name():
    page = text("docs/reference.md")
    assert {*re.findall(r"--[a-z][a-z-]*", page)} == flags(get_command(app)) ^ {
        "--help",
        "--version",
    }
    assert [name for name in dgi.__all__ if f"`dgi.{name}" not in page] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "datasets/README.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text(target).lower())
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def text(name):
    return (ROOT / name).read_text("utf-8")
