"""Test scores of the recipes on many graphs, and of fits that never see the test nodes."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import fmean

import numpy as np
import torch
from scipy import stats
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dgi
from common import header, mean_and_spread, row
from dgi.evaluate import logistic_probe, ogb_probe
from dgi.evaluate.multilabel import micro_f1, multilabel_probe
from dgi.recipes import read_recipe, run

RECIPES = ["ppi", "ppi-auto", "mutag", "proteins", "imdb-binary", "ogbg-molbace"]


def recipes(names, seeds, changes=()):
    header("Recipe", "Raw features", "Untrained", "Trained", "Paired gain, 95% interval")
    for name in names:
        recipe = read_recipe(name)
        result = run(replace(recipe, model=recipe.model | dict(changes)), seeds, progress=False)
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
    """The recipe for ogbg-molbace, with and without the attributes of the bonds.

    Its test set has only 152 molecules, so the probe is also cross-validated on the training set.
    """
    data = dgi.datasets.load("ogbg-molbace")
    recipe = read_recipe("ogbg-molbace")
    split = data.split(0)

    def scores(data, **settings):
        model = dgi.DGI(**recipe.model, **settings).fit(data.training_graph(0))
        vectors = model.embed(data.graph, level="graph").vectors
        probe = make_pipeline(StandardScaler(), LogisticRegression(alpha=10, max_iter=1000))
        folds = KFold(5, shuffle=True, random_state=0)
        known = (vectors[split.train], data.labels[split.train])
        within = 100 * cross_val_score(probe, *known, cv=folds, scoring="roc_auc").mean()
        return ogb_probe(vectors, data.labels, split, "ogbg-molbace").test, within

    header("Bond types", "Scored on", "Untrained", "Trained", "Paired gain, 95% interval")
    for name, graph in {"With": data.graph, "Without": data.graph.replace(edge_rows=())}.items():
        changed = replace(data, graph=graph)
        untrained = np.transpose([scores(changed, seed=seed, steps=0) for seed in range(seeds)])
        trained = np.transpose([scores(changed, seed=seed) for seed in range(seeds)])
        places = ("The test set", "Five folds of the training set")
        for place, before, after in zip(places, untrained, trained, strict=True):
            row(name, place, *map(mean_and_spread, (before, after)), interval(after - before))


def with_infonce(names, seeds):
    """The recipes with InfoNCE on cosines, which did best on ogbg-molbace's validation set."""
    recipes(names, seeds, {"bound": "infonce", "critic": "cosine", "temperature": 0.2})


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
        "infonce": with_infonce,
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
