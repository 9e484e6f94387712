import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import dgi
from dgi import memory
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
        (f"{EMBED} -o out.doc", "must end in .parquet"),
        (f"{EMBED} -o absent/out.csv", "folder does not exist"),
        (f"{EMBED} -o nodes.csv", "also reads or writes"),
        (f"{EMBED} -o out.csv --save out.csv", "also reads or writes"),
        (f"{EMBED} -o out.csv --dim 0", "dim must be"),
        (f"{EMBED} -o out.csv --dim many", "--dim"),
        (f"{EMBED} -o out.csv --weight-column u", "not a number"),
        (f"{EMBED} -o out.csv --load nodes.csv", "not a dgi model"),
        (f"{EMBED} -o out.csv --load model --dim 4", "--dim cannot change"),
        (f"{EMBED} -o out.csv --report edges.csv", "also reads or writes"),
        (f"{EMBED} -o out.projector.tsv --save out.metadata.tsv", "also reads or writes"),
        (f"{EMBED} -o out.csv --holdout-edges 1.5", "between 0 and 1"),
        (f"{EMBED} -o out.csv --holdout-edges 0.2 --load model", "--holdout-edges cannot"),
        (f"{EMBED} -o out.csv --type kind", "COLUMN=TYPE"),
        (f"{EMBED} -o out.csv --type kind=categry", "did you mean 'category'"),
        (f"{EMBED} -o out.csv --header other.csv=no", "names the file 'other.csv'"),
        (f"{EMBED} -o out.csv --encoding klingon", "unknown encoding"),
        ("evaluate edges.csv", "line 2: 'b' in column 'v' is not a number"),
        ("evaluate nodes.csv --sizes half", "three numbers"),
        ("similar nodes.csv z", "no vector for 'z'"),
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
    assert dgi.load("m").preprocessor_.feature_columns == ("x",)


def test_flags_apply_to_one_file_or_to_all(write, capsys):
    write("nodes.csv", "Zoë;1.234;7\na;2.500;7\nb;3.000;8\n".encode("cp1252"))
    write("edges.csv", "source,target\nZoë,a\na,b\n")
    flags = "--encoding nodes.csv=cp1252 --decimal , --type 2=category --save m --dim 4"
    assert call(f"{EMBED} -o out.npz {flags}") == 0
    assert [*vectors("out.npz")] == ["Zoë", "a", "b"]
    assert dgi.load("m").preprocessor_.encoding.fields[0].fill == pytest.approx(6734 / 3)
    assert "  number: '1'\n  category (2 values): '2'\n" in capsys.readouterr().err


def test_an_id_that_the_format_cannot_hold_stops_the_run_before_training(write, capsys):
    write("edges.csv", "source,target\nNew York,b\nb,c\n")
    assert call("embed edges.csv -o out.txt --save m") == 1
    assert "'New York', because of its white space; write .parquet" in capsys.readouterr().err
    assert not Path("m").exists()


def test_a_traceback_comes_only_on_request(monkeypatch, capsys):
    monkeypatch.setattr(dgi.io, "read_embeddings", lambda _: {}["key"])
    assert call("similar out.npz a") == 1
    assert capsys.readouterr().err.count("\n") == 1
    with pytest.raises(KeyError):
        call("similar out.npz a --traceback")


def test_a_job_that_cannot_fit_is_refused_before_training(write, monkeypatch, capsys):
    monkeypatch.setattr(memory, "total_memory", lambda: 10**9)
    write("edges.csv", "source,target\n" + "".join(f"{n},{n + 1}\n" for n in range(9000)))
    assert call("embed edges.csv -o out.npz --dim 16000") == 1
    error = capsys.readouterr().err
    assert "needs about 1.2 GB of memory, and there are 1.0; lower dim" in error
    assert "fitting" not in error


def test_similar_lists_the_nearest(write, capsys):
    write("z.csv", "id,a,b\n-5,1,0\nfar,-1,0\nnear,30,40\nzero,0,0\n")
    assert call("similar z.csv -5 -k 2") == 0
    assert capsys.readouterr().out == "near\t0.6000\nzero\t0.0000\n"


def test_evaluate_states_every_split(write, capsys):
    write("z.csv", "id,a,b\n" + "".join(f"n{n},{n % 2},{1 - n % 2}\n" for n in range(40)))
    write("y.txt", "".join(f"n{n} {'odd' if n % 2 else 'even'}\n" for n in range(41)))
    write("e.txt", "n0 n2\nn0 n1\n")
    write(
        "s.csv",
        "id,split\n" + "".join(f"n{n},{'Test' if n > 29 else 'train'}\n" for n in range(40)),
    )
    assert call("evaluate z.csv --labels y.txt --edges e.txt --json") == 0
    out, err = capsys.readouterr()
    scores = json.loads(out)
    means = {"accuracy": 100, "NMI": 1, "silhouette": 1, "alignment": 1, "effective rank": 2}
    assert {name: scores[name]["mean"] for name in means} == pytest.approx(means)
    assert scores["accuracy"]["split"] == "test nodes of 10 random splits of 24/8/8"
    assert "with no vector, left out: 1 of 41" in err
    assert call("evaluate z.csv --labels y.txt --split s.csv") == 0
    assert "100.0 +/- 0.0     test nodes of 1 given split of 24/6/10" in capsys.readouterr().out


def test_held_out_edges_are_unseen_in_training_and_back_in_the_export(write, capsys):
    ends = np.random.default_rng(0).integers(30, size=(90, 2))
    write("edges.csv", "source,target\n" + "".join(f"{a},{b}\n" for a, b in ends))
    assert (
        call("embed edges.csv -o out.npz --holdout-edges 0.2 --dim 8 --steps 3 --device cpu") == 0
    )
    graph = dgi.read_graph("edges.csv")
    holdout = dgi.evaluate.hold_out(graph, 0.2)
    model = dgi.DGI(dim=8, steps=3, device="cpu").fit(holdout.graph)
    assert [*vectors("out.npz").values()] == model.transform(graph).tolist()
    auc = holdout.scores(model.transform(holdout.graph))[0]
    printed = capsys.readouterr()
    assert f"{'trained':<22} {auc}" in printed.out
    assert "no position" not in printed.err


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


def test_the_demo_beats_raw_features_and_leaves_embeddings(capsys):
    assert call("demo") == 0
    _, *lines = capsys.readouterr().out.splitlines()
    raw, untrained, trained = (float(line.split()[-1]) for line in lines)
    assert raw + 25 < trained
    assert untrained - 0.5 < trained  # the positions need no training, and leave little to gain
    assert pq.read_table("demo-embeddings.parquet").num_rows == 3000


@pytest.mark.parametrize("arguments", [["--help"], ["embed", "--help"], []])
def test_help_imports_no_numerical_library(arguments):
    script = f"""
import sys, dgi.cli
assert dgi.cli.main({arguments}) == 0
assert not {{"torch", "numpy", "scipy", "pyarrow"}} & set(sys.modules)
"""
    assert "Usage: dgi" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_the_process_ends_quietly_when_a_text_model_has_loaded_triton():
    pytest.importorskip("triton")
    code = "import triton; from dgi.cli import program; program()"
    command = [sys.executable, "-c", code, "--version"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""
