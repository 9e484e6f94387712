"""The kernels that stand for a few lines of torch give what those lines do."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.nn.functional import cross_entropy, normalize

from dgi import DGIError, ops


@pytest.mark.parametrize("width", [3, 64, 130])
def test_gathered_rows_may_repeat(width, device, assert_same):
    table = torch.randn(20, width, device=device, requires_grad=True)
    queries = torch.randn(50, width, device=device, requires_grad=True)
    index = torch.randint(15, (50, 7), device=device)
    expected = torch.einsum("ad,acd->ac", queries, table[index])
    assert_same(ops.Gathered(table, index).dots(queries), expected, [table, queries])


@pytest.mark.parametrize("row", [-1, 20])
def test_a_gathered_row_must_exist(row):
    with pytest.raises(DGIError, match="outside"):
        ops.Gathered(torch.ones(20, 4), torch.tensor([[row]])).dots(torch.ones(1, 4))


def test_unit_rows_of_a_large_table(assert_same):
    rows = torch.randn(5000, 256, requires_grad=True)
    assert_same(ops.unit(rows), normalize(rows), [rows])
    assert not ops.unit(torch.zeros(5000, 256)).any()


@pytest.mark.parametrize("spread", [1, 300])  # at 300, most targets' shares round to zero
def test_cross_entropies_of_many_scores(spread, assert_same):
    scores = (spread * torch.randn(1100, 500)).requires_grad_()
    targets = torch.randint(500, (1100,))
    expected = cross_entropy(scores, targets, reduction="none")
    assert_same(ops.cross_entropies(scores, targets), expected, [scores])


@torch.no_grad()
def test_the_fast_gru_is_torchs():
    module = torch.nn.GRU(5, 9)
    inputs = 3 * torch.randn(200, 12, 5).transpose(0, 1)
    assert ops.suits_fast_gru(module, inputs)
    torch.testing.assert_close(ops.fast_gru(module, inputs), module(inputs)[0])
    others = [torch.nn.GRU(5, 9, 2), torch.nn.GRU(5, 9, bias=False), torch.nn.LSTM(5, 9)]
    assert not any(ops.suits_fast_gru(other, inputs) for other in others)


def test_the_fast_gru_has_torchs_gradients(assert_same):
    module = torch.nn.GRU(5, 9)
    inputs = torch.randn(7, 20, 5, requires_grad=True)
    assert ops.suits_fast_gru(module, inputs)
    assert_same(ops.fast_gru(module, inputs), module(inputs)[0], [inputs, *module.parameters()])


def test_long_rows_are_summed_in_pieces(device, assert_same):
    dense = np.random.default_rng(0).normal(size=(40, 900)) * (np.arange(40) % 13 == 1)[:, None]
    dense[::2, :3] = 1
    matrix = ops.SparseMatrix(sp.csr_array(dense), device)
    table = torch.randn(900, 5, dtype=torch.float64, device=device, requires_grad=True)
    assert len(matrix.pieces.starts) > 40
    assert_same(ops.product(matrix, table), torch.tensor(dense, device=device) @ table, [table])


def test_rows_of_a_sparse_matrix(device):
    given = sp.csr_array(sp.random_array((30, 9), density=0.2, rng=0))
    matrix = ops.SparseMatrix(given, device)
    for rows in (slice(4, 11), np.array([29, 0, 0, 7]), np.array([], int)):
        np.testing.assert_array_equal(matrix.take(rows).to_dense().cpu(), given[rows].toarray())


def test_minimise_solves_each_problem_by_itself():
    matrices = torch.randn(3, 40, 6, dtype=torch.float64) * torch.logspace(0, 1, 6)
    wanted = torch.randn(3, 40, 1, dtype=torch.float64)

    def losses(which, points):
        return (matrices[which] @ points[:, :, None] - wanted[which]).square().sum((1, 2))

    found = ops.minimise(losses, torch.zeros(3, 6, dtype=torch.float64), 100, 1e-14)
    exact = torch.linalg.lstsq(matrices, wanted).solution[:, :, 0]
    torch.testing.assert_close(found, exact, atol=1e-5, rtol=0)


def test_minimise_follows_a_curved_valley():
    def rosenbrock(_, points):
        x, y = points.T
        return (1 - x) ** 2 + 100 * (y - x**2) ** 2

    found = ops.minimise(rosenbrock, torch.tensor([[-1.2, 1.0]], dtype=torch.float64), 300, 1e-12)
    assert found[0].tolist() == pytest.approx([1, 1], abs=1e-3)


def test_a_fused_operation_refuses_second_derivatives():
    rows = torch.randn(5000, 256, requires_grad=True)
    with pytest.raises(DGIError, match="float64"):
        torch.autograd.grad(ops.unit(rows).sum(), rows, create_graph=True)
