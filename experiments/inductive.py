"""Test scores of the recipes on many graphs, and of fits that never see the test nodes."""

import argparse
from dataclasses import replace
from statistics import fmean

import numpy as np
from scipy import stats

import dgi
from common import header, row
from dgi.evaluate import logistic_probe
from dgi.recipes import read_recipe, run

RECIPES = ["ppi", "ppi-auto", "mutag", "proteins", "imdb-binary", "ogbg-molbace"]


def recipes(names, seeds):
    header("Recipe", "Raw features", "Untrained", "Trained", "Paired gain, 95% interval")
    for name in names:
        result = run(read_recipe(name), seeds, progress=False)
        low, high = stats.ttest_1samp(result.gains, 0).confidence_interval()
        row(
            name,
            *(f"{result.baselines[baseline]:.1f}" for baseline in ("raw", "untrained")),
            f"{result.mean:.2f} ± {result.std:.1f}",
            f"{fmean(result.gains):+.2f} ({low:+.2f} to {high:+.2f})",
        )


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
    tables = {"recipes": recipes, "unseen": unseen_nodes, "reddit-recipe": reddit_recipe}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("names", nargs="*", help="recipes or graphs")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    usual = RECIPES if options.table == "recipes" else ["physics", "facebook"]
    tables[options.table](options.names or usual, options.seeds)


if __name__ == "__main__":
    main()
