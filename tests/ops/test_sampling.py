import numpy as np
import pytest
import scipy.sparse as sp
import torch

from dgi.ops import Sampler, SparseMatrix


@pytest.mark.parametrize("weighted", [False, True])
def test_draws_follow_the_values(weighted, device):
    values = np.float32([[0, 1, 3, 0], [5, 0, 0, 0], [1, 1, 0, 8]])
    values = values if weighted else np.sign(values)
    sample = Sampler(SparseMatrix(sp.csr_array(values), device), weighted)
    draws = sample(torch.tensor([2, 0, 1], device=device), 20_000).view(3, -1).cpu()
    shares = np.array([row.bincount(minlength=4) for row in draws]) / 20_000
    expected = (values / values.sum(1, keepdims=True))[[2, 0, 1]]
    np.testing.assert_allclose(shares, expected, atol=0.015)
    assert not shares[expected == 0].any()
