"""Test scores of the recipes on many graphs, and of fits that never see the test nodes."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np
import torch
from scipy import stats
from sklearn.linear_model import SGDClassifier

import dgi
from common import header, mean_and_spread, row
from dgi.evaluate import logistic_probe
from dgi.evaluate.multilabel import micro_f1, multilabel_probe
from dgi.recipes import read_recipe, run
from dgi.recipes.trials import OnGraph

RECIPES = ["ppi", "ppi-auto", "mutag", "proteins", "imdb-binary", "ogbg-molbace"]


def recipes(names, seeds):
    header("Recipe", "Raw features", "Untrained", "Trained", "Paired gain, 95% interval")
    for name in names:
        result = run(read_recipe(name), seeds, progress=False)
        row(
            name,
            *(f"{result.baselines[baseline]:.1f}" for baseline in ("raw", "untrained")),
            f"{result.mean:.2f} ± {result.std:.1f}",
            interval(result.gains),
        )


def benchmark_probe(vectors, data):
    """GraphSAGE's script: scikit-learn's SGD with the logistic loss, for five epochs."""
    train, _, test = data.split(0)
    known = vectors[train]

    def predict(flags):
        model = SGDClassifier("log_loss", max_iter=5, tol=None, random_state=0)
        return model.fit(known, flags).predict(vectors[test]) > 0

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return micro_f1(np.stack([*pool.map(predict, data.labels[train].T)], 1), data.labels[test])


def ppi_probes(_, seeds):
    """The paper's model for PPI under two probes. Each seed meets its own untrained encoder."""
    data = dgi.datasets.load("ppi")
    runs = {"The benchmark's": [], "Converged": []}
    for seed in range(seeds):
        models = (dgi.DGI("multigraph", seed=seed, **settings) for settings in ({"steps": 0}, {}))
        sides = [model.fit(data.training_graph(0)).transform(data.graph) for model in models]
        runs["The benchmark's"].append([benchmark_probe(vectors, data) for vectors in sides])
        runs["Converged"].append(
            [multilabel_probe(v, data.labels, data.split(0)).test for v in sides]
        )
        print(f"seed {seed}:", *(np.round(scores[-1], 2) for scores in runs.values()), flush=True)
    header("Probe", "Untrained", "Trained", "Paired gain, 95% interval")
    for name, scores in runs.items():
        untrained, trained = np.transpose(scores)
        row(
            name,
            mean_and_spread(untrained),
            mean_and_spread(trained),
            interval(trained - untrained),
        )


def bond_types(_, seeds):
    """The recipe for ogbg-molbace, with and without the attributes of the bonds."""
    data = dgi.datasets.load("ogbg-molbace")
    recipe = read_recipe("ogbg-molbace")
    header("Bond types", "Untrained", "Trained")
    for name, graph in {"With": data.graph, "Without": data.graph.replace(edge_rows=())}.items():
        trial = OnGraph(recipe, replace(data, graph=graph))
        runs = [trial(partial(dgi.DGI, **recipe.model, seed=n), n, None) for n in range(seeds)]
        row(
            name, *(mean_and_spread(run[side] for run in runs) for side in ("untrained", "trained"))
        )


def interval(gains):
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    return f"{fmean(gains):+.2f} ({low:+.2f} to {high:+.2f})"


def unseen_nodes(names, seeds):
    header("Graph", "auto, whole graph", "auto, no test nodes", "auto, training nodes only")
    for name in names:
        data, scores = dgi.datasets.load(name), []
        for seed in range(seeds):
            split = data.split(seed)
            seen = [data.graph, data.graph.subgraph(np.r_[split[:2]]), data.training_graph(seed)]
            fits = (dgi.DGI(seed=seed).fit(graph).transform(data.graph) for graph in seen)
            scores.append([logistic_probe(z, data.labels, split).test for z in fits])
        row(name, *(f"{mean:.2f}" for mean in np.mean(scores, 0)))


def reddit_recipe(names, seeds):
    header("Graph", "Raw features", "Untrained", "The Reddit recipe")
    for name in names:
        result = run(replace(read_recipe("reddit"), dataset=name), seeds, progress=False)
        row(name, *(f"{score:.1f}" for score in (*result.baselines.values(), result.mean)))


def main():
    tables = {
        "recipes": recipes,
        "unseen": unseen_nodes,
        "reddit-recipe": reddit_recipe,
        "ppi-probes": ppi_probes,
        "bond-types": bond_types,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("names", nargs="*", help="recipes or graphs")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    usual = RECIPES if options.table == "recipes" else ["physics", "facebook"]
    tables[options.table](options.names or usual, options.seeds)


if __name__ == "__main__":
    main()
