import pytest
import torch

from dgi.nn import READOUTS


def attend(readout, patches):
    weights = [(patch @ readout.query).exp() for patch in patches]
    total = sum(w * patch for w, patch in zip(weights, patches, strict=True))
    return (total / sum(weights)).sigmoid()


NAIVE = {
    "mean": lambda _, patches: (sum(patches) / len(patches)).sigmoid(),
    "sum": lambda _, patches: sum(patches),
    "max": lambda _, patches: torch.stack([max(column) for column in patches.T]).sigmoid(),
    "attention": attend,
}


@pytest.mark.parametrize("name", READOUTS)
def test_formula_in_any_order(name, assert_same):
    readout, patches = READOUTS[name](4), torch.randn(9, 4, requires_grad=True)
    for parameter in readout.parameters():
        torch.nn.init.normal_(parameter)
    expected = NAIVE[name](readout, patches)
    assert_same(readout(patches[torch.randperm(9)]), expected, [patches, *readout.parameters()])
