"""The DGI authors' probe for the citation graphs."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dgi.devices import seeded
from dgi.isolation import isolated
from dgi.matrices import as_array
from dgi.settings import Training
from dgi.train import train
from dgi.typing import Features, Integers


class _Classifier(nn.Module):
    def __init__(self, dim: int, classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(dim, classes, dtype=torch.float32)
        nn.init.xavier_uniform_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        vectors, labels = batch
        return cross_entropy(self.linear(vectors), labels)


@isolated
def linear_probe(
    vectors: Features, labels: Integers, train_rows: Integers, test_rows: Integers, seed: int = 0
) -> float:
    """Return a linear layer's percent accuracy on `test_rows`, after 100 steps of Adam at 0.01."""
    known = torch.tensor(as_array(vectors[train_rows]), dtype=torch.float32)
    unknown = torch.tensor(as_array(vectors[test_rows]), dtype=torch.float32)
    classes, targets = np.unique(labels[train_rows], return_inverse=True)
    with seeded(seed, known.device):
        classifier = _Classifier(known.shape[1], len(classes))
    batch = (known, torch.from_numpy(targets))
    train(classifier, lambda _: batch, Training(learning_rate=0.01, steps=100))
    predicted = classes[classifier.linear(unknown).argmax(1).numpy()]
    return 100 * float(np.mean(predicted == labels[test_rows]))
