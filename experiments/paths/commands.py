"""Whole commands. The floor is a process that only imports what any such job needs."""

import shutil
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd

import dgi
from common import watched

EMBED = "embed edges.csv --nodes nodes.csv -o out.parquet"


def process(*arguments):
    shutil.rmtree("folder", ignore_errors=True)
    return SimpleNamespace(peak=1000 * watched([sys.executable, *arguments], quiet=True)[1])


def command(line, imports, scale):
    data = dgi.datasets.planted_graph(3000 * scale, 18_000 * scale, 32, 7)
    ends = np.transpose(data.graph.adjacency.nonzero())
    pd.DataFrame(ends, columns=["source", "target"]).to_csv("edges.csv", index=False)
    pd.DataFrame(data.graph.features).add_prefix("x").to_csv("nodes.csv", index_label="id")
    pd.Series(data.labels, name="label").to_csv("labels.csv", index_label="id")
    model = dgi.DGI(steps=1).fit(graph := dgi.read_graph("edges.csv", "nodes.csv"))
    model.save("dgi.model")
    model.export(graph, "in.parquet")
    dgi.DeViSE(steps=1).fit("in.parquet", "labels.csv", label_vectors="learned").save(
        "devise.model"
    )
    np.save("series.npy", data.graph.features.reshape(-1, 100, 32))
    np.savetxt("some.txt", range(20), "%d")
    return partial(process, "-m", "dgi", *line.split()), partial(process, "-c", f"import {imports}")


PATHS = {
    f"`dgi {name}`": (f"Importing {imports}", partial(command, line, imports))
    for name, line, imports in [
        ("embed", EMBED, "torch_geometric"),
        ("embed --load", f"{EMBED} --load dgi.model", "torch_geometric"),
        ("embed --only", f"{EMBED} --load dgi.model --only some.txt", "torch_geometric"),
        ("convert", "convert edges.csv --nodes nodes.csv -o folder", "torch_geometric"),
        ("evaluate", "evaluate in.parquet --labels labels.csv", "pandas, sklearn.linear_model"),
        ("similar", "similar in.parquet 7", "gensim"),
        ("cpc", "cpc series.npy -o out.parquet --steps 20", "torch"),
        ("devise fit", "devise fit in.parquet --labels labels.csv --learned -o m", "torch"),
        ("devise predict", "devise predict devise.model in.parquet -o out.csv", "torch"),
    ]
}
