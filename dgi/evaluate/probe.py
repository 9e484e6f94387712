"""The DGI authors' probe for the citation graphs."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dgi.devices import seeded
from dgi.matrices import as_array
from dgi.settings import Training
from dgi.train import train
from dgi.typing import Features


class _Classifier(nn.Module):
    def __init__(self, dim: int, classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(dim, classes, dtype=torch.float32)
        nn.init.xavier_uniform_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        vectors, labels = batch
        return cross_entropy(self.linear(vectors), labels)


def linear_probe(
    vectors: Features,
    labels: NDArray[np.int64],
    train_rows: NDArray[np.int64],
    test_rows: NDArray[np.int64],
    seed: int = 0,
) -> float:
    """Percent accuracy on `test_rows` of a linear layer, after 100 steps of Adam at 0.01."""
    known, unknown = (
        torch.tensor(as_array(part), dtype=torch.float32)
        for part in (vectors[train_rows], vectors[test_rows])
    )
    classes, targets = np.unique(labels[train_rows], return_inverse=True)
    with seeded(seed, known.device):
        classifier = _Classifier(known.shape[1], len(classes))
    batch = (known, torch.from_numpy(targets))
    train(classifier, lambda _: batch, Training(learning_rate=0.01, steps=100))
    predicted = classes[classifier.linear(unknown).argmax(1).numpy()]
    return 100 * float(np.mean(predicted == labels[test_rows]))
