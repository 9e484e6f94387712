import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import dgi
from dgi.cli import main
from dgi.evaluate import Score
from dgi.reports import Comparison

HOSTILE = [
    "</script><script>document.title='run'</script>",
    '"><img src=x onerror=alert(1)>',
    "{{ 7*7 }}",
]
HOVER = """<script>
const circles = [...document.querySelectorAll("#map circle")];
const tips = circles.map((circle) => {
  circle.dispatchEvent(new MouseEvent("mouseover", { bubbles: true }));
  return document.getElementById("tip").textContent;
});
const found = {
  tips,
  title: document.title,
  foreign: document.querySelectorAll("img, b").length,
  drawn: circles.filter((circle) => circle.getBoundingClientRect().width > 2).length,
  notes: document.getElementById("notes").textContent,
};
document.body.textContent = JSON.stringify(found);
</script>"""


@pytest.fixture
def page(tmp_path, monkeypatch):
    import pandas as pd

    monkeypatch.chdir(tmp_path)
    data = dgi.datasets.planted_graph(nodes=120, edges=400, features=4)
    ids = np.array([*HOSTILE, *map(str, range(117))])
    sources, targets = data.graph.adjacency.nonzero()
    pd.DataFrame({"source": ids[sources], "target": ids[targets]}).to_csv("e.csv", index=False)
    nodes = pd.DataFrame(data.graph.features, columns=["<b>x</b>", *"abc"])
    nodes.assign(id=ids, kind=[f"<b>{n}" for n in data.labels]).to_csv("n.csv", index=False)
    line = "embed e.csv --nodes n.csv --label-column kind -o z.npz --dim 16 --report page.html"
    assert main(line.split()) == 0
    return tmp_path / "page.html"


def test_the_page_is_whole_and_fetches_nothing(page):
    text = page.read_text("utf-8")
    assert not re.search(r"https?:|<link|<img|url\(|<b>", text)
    assert text.count("<circle") == 120
    assert "test nodes of 5 random splits of 72/24/24" in text
    assert all(side in text for side in ("trained", "untrained", "raw features", "<polyline"))


def test_in_a_browser_users_text_stays_text(page, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if browser is None:
        pytest.skip("needs Chromium on the PATH")
    page.write_text(page.read_text("utf-8").replace("</body>", HOVER + "</body>"), "utf-8")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}/profile"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, "--dump-dom", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    found = json.loads(html.unescape(re.search(r"<body>(\{.*\})", shown)[1]))
    assert (found["title"], found["foreign"], found["drawn"]) == ("dgi report", 0, 120)
    assert [tip.rpartition(" (<b>")[0] for tip in found["tips"][:3]] == HOSTILE
    assert "'<b>x</b>'" in found["notes"]


def test_with_no_labels_the_verdict_rests_on_links(graph, tmp_path):
    verdict = dgi.report(dgi.DGI(dim=16, steps=0).fit(graph), graph, tmp_path / "page.html")
    assert re.search("link ROC AUC .* They were made from these edges", verdict)
    assert "cluster 1" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("label", ["{}", "{}|all"])
def test_wide_sparse_features(label, graph, tmp_path):
    edges = dict(zip(("source", "target"), graph.adjacency.nonzero(), strict=True))
    tags = [[*range(40 * node, 40 * node + 50)] for node in range(60)]
    nodes = {"id": range(60), "tags": tags, "y": [label.format(node % 3) for node in range(60)]}
    read, labels = dgi.io.read_labelled(edges, nodes, label_column="y")
    verdict = dgi.report(dgi.DGI(dim=8, steps=1).fit(read), read, tmp_path / "page.html", labels)
    assert ("micro-F1" if "|" in label else "accuracy") in verdict


def test_a_graph_too_small_to_score(tmp_path):
    graph = dgi.Graph(np.eye(2)[::-1], [[1], [2]])
    assert dgi.report(dgi.DGI(dim=4).fit(graph), graph, tmp_path / "page.html").startswith(
        "No verdict"
    )


@pytest.mark.parametrize(
    ("trained", "raw", "words"),
    [
        ([82, 84, 83], 60, "^The vectors beat raw .* 83.0%, against 60.0%. Training helped"),
        ([82, 84, 83], 90, "^The vectors do worse than raw features: .* against 90.0%"),
        ([88, 75, 83], 60, "added nothing that can be told from noise"),
        ([79.1, 81.1, 80.1], 60, "added nothing that can be told from noise"),
        ([70, 72, 71], 60, "^Training did harm"),
    ],
)
def test_verdicts(trained, raw, words):
    comparison = Comparison()
    for side, runs in {
        "trained": trained,
        "untrained": [79, 81, 80],
        "raw features": [raw] * 3,
    }.items():
        comparison.add(side, [Score.of("accuracy", runs, "percent", "")])
    assert re.search(words, comparison.verdict()[1])
