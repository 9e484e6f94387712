import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import dgi
from dgi.cli import main

EMBED = "embed edges.csv --nodes nodes.csv"


@pytest.fixture(autouse=True)
def _files(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("edges.csv", "u,v,calls\na,b,1\nb,c,5\nc,d,2\nd,a,1\nd,e,3\n")
    write("nodes.csv", "id,x,y,kind\na,1,20,0\nb,3,10,0\nc,2,70,1\nd,5,40,1\n")


def call(line):
    return main(shlex.split(line))


def vectors(name):
    with np.load(name) as arrays:
        return dict(zip(arrays["ids"], arrays["embeddings"].tolist(), strict=True))


def test_embed_equals_the_python_calls():
    assert call(f"{EMBED} -o out.parquet --dim 8 --steps 4 --seed 3 --device cpu") == 0
    graph = dgi.read_graph("edges.csv", nodes="nodes.csv")
    expected = dgi.DGI(dim=8, steps=4, seed=3, device="cpu").fit_transform(graph)
    assert pq.read_table("out.parquet").to_pydict() == {
        "id": ["a", "b", "c", "d", "e"],
        "embedding": expected.tolist(),
    }


def test_a_saved_model_reads_next_weeks_files_the_same_way(write):
    flags = "--weight-column calls --directed --label-column kind --dim 8 --steps 4"
    assert call(f"{EMBED} -o first.npz --save model {flags}") == 0
    write("edges.csv", "v,u,calls\ne,d,3\nd,c,2\na,d,1\nc,b,5\nb,a,1\n")
    write("nodes.csv", "y,note,id,x\n40,hi,d,5\n70,,c,2\n9,,new,9\n10,,b,3\n20,,a,1\n")
    command = [sys.executable, "-m", "dgi", *f"{EMBED} -o next.npz --load model".split()]
    subprocess.run(command, check=True)
    first, second = vectors("first.npz"), vectors("next.npz")
    assert second.keys() == {*first, "new"}
    for name, vector in first.items():
        assert second[name] == pytest.approx(vector, abs=1e-5)

    assert call(f"{EMBED} -o more.npz --load model --steps 3") == 0
    assert vectors("more.npz")["a"] != pytest.approx(first["a"], abs=1e-5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("embed absent.csv --nodes nodes.csv -o out.csv", "absent.csv: "),
        (f"{EMBED} -o out.txt", "must end in .parquet"),
        (f"{EMBED} -o absent/out.csv", "folder does not exist"),
        (f"{EMBED} -o nodes.csv", "also reads or writes"),
        (f"{EMBED} -o out.csv --save out.csv", "also reads or writes"),
        (f"{EMBED} -o out.csv --dim 0", "dim must be"),
        (f"{EMBED} -o out.csv --dim many", "--dim"),
        (f"{EMBED} -o out.csv --weight-column u", "not a number"),
        (f"{EMBED} -o out.csv --load nodes.csv", "not a dgi model"),
        (f"{EMBED} -o out.csv --load model --dim 4", "--dim cannot change"),
        (f"{EMBED} -o out.csv --nodes edges.csv", "one file"),
        (EMBED, "--output"),
        ("run corra", "did you mean 'cora'"),
        ("run demo --seeds 0", "seeds must be"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(line, message, write, capsys):
    write("out.csv", "earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert call(line) != 0
    out, err = capsys.readouterr()
    assert not out
    assert err.splitlines()[-1].startswith("error: ")
    assert message in err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_every_label_column_is_left_out():
    assert call(f"{EMBED} -o out.npz --label-column kind --label-column y --save m --steps 0") == 0
    assert dgi.load("m").scaling_.names == ["x"]


def test_a_recipe_may_name_its_device(write, capsys):
    write("mine.toml", 'dataset = "planted"\n[model]\ndevice = "cuda:99"')
    assert call("run mine.toml") == 1
    assert "cuda:99" in capsys.readouterr().err


def test_run_prints_one_json_object(write, capsys):
    write("mine.toml", 'dataset = "planted"\npublished = 90\n[model]\ndim = 16\nsteps = 2')
    assert call("run mine.toml --seeds 2 --json -o out.npz") == 0
    result = json.loads(capsys.readouterr().out)
    expected = {"recipe": "mine", "metric": "accuracy", "unit": "percent", "seeds": 2}
    assert result.items() >= (expected | {"published": 90}).items()
    assert result["baselines"].keys() == {"raw", "untrained"}
    assert result["mean"] == pytest.approx(np.mean(result["scores"]))
    assert result["std"] == pytest.approx(np.std(result["scores"]))
    assert len(vectors("out.npz")) == 3000


def test_the_demo_beats_its_baselines_and_leaves_embeddings(capsys):
    assert call("demo") == 0
    _, *lines = capsys.readouterr().out.splitlines()
    raw, untrained, trained = (float(line.split()[-1]) for line in lines)
    assert raw < untrained < trained
    assert pq.read_table("demo-embeddings.parquet").num_rows == 3000


@pytest.mark.parametrize("arguments", [["--help"], ["embed", "--help"], []])
def test_help_imports_no_numerical_library(arguments):
    script = f"""
import sys, dgi.cli
assert dgi.cli.main({arguments}) == 0
assert not {{"torch", "numpy", "scipy", "pyarrow"}} & set(sys.modules)
"""
    assert "Usage: dgi" in subprocess.check_output([sys.executable, "-c", script], text=True)
