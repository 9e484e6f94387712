import json
import shlex

import numpy as np
import pandas as pd
import pytest
import soundfile

import dgi
from dgi.cli import main

SMALL = "--dim 8 --latent-dim 6 --horizon 2 --steps 2"


@pytest.fixture(autouse=True)
def _files(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("edges.csv", "source,target,time\na,b,1\nb,c,2\nc,d,3\nd,a,4\n")
    write("nodes.csv", "id,x,y,kind\na,1,20,red\nb,3,10,red\nc,9,70,blue\nd,8,90,\n")
    write("steps.csv", "time,x\n" + "".join(f"{t},{t % 3}\n" for t in range(9)))
    write("unclear.csv", "p,q\n1,2\n2,3\n3,1\n4,1\n")
    write("glove.txt", "red 1 0 0\ngreen 0 1 0\nblue 0 0 1\n=teal 0 1 1\n")


def call(line):
    return main(shlex.split(line))


@pytest.mark.parametrize(
    ("source", "read"), [("edges.csv", dgi.read_graph), ("steps.csv", str), ("clips", str)]
)
def test_cpc_equals_the_python_calls(source, read, tmp_path):
    (tmp_path / "clips").mkdir()
    for rate in (8000, 16000):
        soundfile.write(f"clips/{rate}.wav", np.sin(np.arange(999) ** 2), rate)
    assert call(f"cpc {source} -o out.npz --save model {SMALL}") == 0
    assert call(f"cpc {source} -o z.npz --load model --representation z") == 0
    model = dgi.CPC(dim=8, latent_dim=6, horizon=2, steps=2).fit(data := read(source))
    for name, representation in [("out.npz", None), ("z.npz", "z")]:
        expected, found = (
            model.embed(data, representation=representation),
            dgi.read_embeddings(name),
        )
        assert (found.ids, found.vectors.tolist()) == ([*expected.ids], expected.vectors.tolist())


def test_devise_on_images(pictures, image_model, write, capsys):
    assert (
        call(f"devise fit pictures -o m --vectors glove.txt --backbone {image_model} --steps 9")
        == 0
    )
    write("tree.csv", "parent,child\nall,red\nall,cool\ncool,green\ncool,blue\ncool,=teal\n")
    flags = "--vectors glove.txt --seen-penalty 0 -k 4 --hierarchy tree.csv --json"
    assert call(f"devise predict m pictures -o out.csv {flags}") == 0
    assert json.loads(capsys.readouterr().out) == {
        "hit@1": 100,
        "hit@4": 100,
        "hierarchical precision@4": 100,
    }
    table = pd.read_csv("out.csv")
    assert table.iloc[0, :3].tolist() == ["blue/0.png", 1, "blue"]
    assert {*table.label} == {"red", "green", "blue", "'=teal"}


@pytest.mark.parametrize("labels", ["--label-column kind", "--labels labels.csv"])
def test_devise_on_a_graph_keeps_labels_out_of_the_features(write, text_model, labels):
    write("labels.csv", "id,kind\na,red\nc,blue\n")
    write("about.csv", "label;description\nred;red fox\nblue;dog\nfox;\n")
    flags = f"{labels} --descriptions about.csv --label-model {text_model} --steps 9"
    assert call(f"devise fit edges.csv --nodes nodes.csv -o m {flags}") == 0
    assert dgi.load("m").backbone_.model.preprocessor_.feature_columns == ("x", "y")
    write("some.txt", "fox\n")
    assert (
        call("devise predict m edges.csv --nodes nodes.csv --candidates some.txt -o out.parquet")
        == 0
    )
    assert pd.read_parquet("out.parquet")[["id", "label"]].to_numpy().tolist() == [
        [n, "fox"] for n in "abcd"
    ]


def test_devise_on_vectors(write, capsys):
    write("in.csv", "id,dim_0,dim_1\na,1,0\nb,0,1\n")
    write("labels.csv", "id,label\nb,blue\na,red\n")
    assert call("devise fit in.csv --labels labels.csv --learned -o m --steps 9") == 0
    assert call("devise predict m in.csv --labels labels.csv") == 0
    assert capsys.readouterr().out.split()[:3] == ["hit@1", "(%)", "100.0"]
    assert call("embed edges.csv --load m -o out.npz") == 1
    assert "holds a DeViSE model" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cpc unclear.csv -o out.npz", "--kind graph or --kind series"),
        ("cpc steps.csv -o steps.csv", "also reads or writes"),
        ("cpc . -o steps.csv", "also reads or writes"),
        ("cpc edges.csv -o out.npz --per-step", "--per-step is for series"),
        ("cpc steps.csv -o out.npz --kind series --directed", "--directed is for graphs"),
        ("cpc steps.csv -o out.npz", "has 9 steps, too few to predict 12"),
        ("devise fit edges.csv --vectors glove.txt --learned -o m", "choose one"),
        ("devise predict m edges.csv", "with -o"),
    ],
)
def test_refusals(line, message, capsys):
    assert call(line) == 1
    assert message in capsys.readouterr().err
