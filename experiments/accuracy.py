"""Test accuracy of the paper's recipes, beside their baselines and a supervised GCN."""

import argparse
from statistics import fmean, pstdev

import torch
from torch.nn.functional import cross_entropy, dropout

import dgi
from common import header, row
from dgi.graph import View
from dgi.graph.scaling import Scaling
from dgi.ops import Term, aggregate


def supervised_gcn(data, seed):
    """Kipf and Welling's settings, scored at the step with the lowest validation loss."""
    torch.manual_seed(seed)
    split = data.split()
    nodes = data.graph.nodes
    view = View.of(data.graph, Scaling.fit(nodes, "rows").apply(nodes))
    x, edges, labels = (
        view.table,
        [Term(view.adjacency.hop.symmetric)],
        torch.from_numpy(data.labels),
    )
    first, second = (
        torch.nn.init.xavier_uniform_(torch.empty(shape)).requires_grad_()
        for shape in [(x.shape[1], 16), (16, int(labels.max()) + 1)]
    )

    def logits(training):
        features = x.with_values(dropout(x.values, 0.5, training))
        hidden = aggregate(edges, aggregate([Term(features)], first)).relu()
        return aggregate(edges, dropout(hidden, 0.5, training) @ second)

    groups = [{"params": [first], "weight_decay": 5e-4}, {"params": [second]}]
    optimiser, checkpoints = torch.optim.Adam(groups, 0.01), []
    for _ in range(200):
        optimiser.zero_grad()
        cross_entropy(logits(True)[split.train], labels[split.train]).backward()
        optimiser.step()
        with torch.no_grad():
            scores = logits(False)
        loss = cross_entropy(scores[split.validation], labels[split.validation]).item()
        checkpoints.append((loss, scores.argmax(1)))
    _, predicted = min(checkpoints, key=lambda checkpoint: checkpoint[0])
    return 100 * (predicted == labels)[split.test].float().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=["cora", "citeseer", "pubmed"])
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    header("Recipe", "Raw features", "Untrained encoder", "Supervised GCN", "DGI", "Published DGI")
    for name in options.recipes:
        recipe = dgi.recipes.read_recipe(name)
        result = dgi.recipes.run(recipe, options.seeds, progress=False)
        data = dgi.datasets.load(recipe.dataset)
        gcn = [supervised_gcn(data, seed) for seed in range(options.seeds)]
        row(
            name,
            *(f"{result.baselines[baseline]:.1f}" for baseline in ("raw", "untrained")),
            f"{fmean(gcn):.1f} ± {pstdev(gcn):.1f}",
            f"{result.mean:.2f} ± {result.std:.1f}",
            result.published,
        )


if __name__ == "__main__":
    main()
