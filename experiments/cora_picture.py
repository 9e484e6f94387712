"""The README's picture: t-SNE of Cora's raw features, and of the default model's vectors."""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.manifold import TSNE

import dgi
from dgi.matrices import as_array

data = dgi.datasets.ZERO_SHOT["cora"]()
sides = {
    "Raw features": as_array(data.inputs.features),
    "dgi.DGI()": dgi.DGI().fit_transform(data.inputs),
}
figure, axes = plt.subplots(1, 2, figsize=(10, 3.9), layout="constrained")
for panel, (title, vectors) in zip(axes, sides.items(), strict=True):
    points = TSNE(metric="cosine", random_state=0).fit_transform(vectors)
    for name in data.descriptions:
        panel.scatter(*points[data.labels == name].T, s=7, linewidths=0, label=name)
    panel.set_title(title)
    panel.axis("off")
figure.legend(
    *panel.get_legend_handles_labels(), loc="outside right center", frameon=False, markerscale=3
)
figure.savefig(Path(__file__).parents[1] / "docs/cora.png", dpi=90)
