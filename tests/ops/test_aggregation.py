from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.nn.functional import prelu

from dgi import DGIError
from dgi.ops import SparseMatrix, Term, aggregate, convolve, dense

# On the CPU, float64 takes the plain torch path that CUDA takes.
both_paths = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])


def sparse(rows, columns, density, device="cpu"):
    matrix = sp.random_array((rows, columns), density=density, dtype=np.float32, rng=rows)
    return SparseMatrix(matrix.tocsr(), device)


def leaf(*shape, dtype=torch.float32, device="cpu"):
    return torch.randn(shape, dtype=dtype, device=device, requires_grad=True)


@both_paths
@pytest.mark.parametrize("width", [1, 64, 130])
@pytest.mark.parametrize(
    ("rows", "columns", "density"),
    [(1, 1, 1), (9, 7, 0), (40, 50, 0.03), (300, 290, 0.3), (2100, 33, 0.1)],
    ids=["single", "no entries", "empty rows", "blocks", "several jobs"],
)
def test_aggregate(rows, columns, density, width, dtype, device, assert_same):
    matrix = sparse(rows, columns, density, device)
    table = leaf(columns, width, dtype=dtype, device=device)
    order = torch.randperm(columns, device=device).int()
    full = matrix.to_dense().to(dtype)
    for picks in ([None], [None, order], [order, None], [order, order.flip(0)]):
        expected = torch.cat([full @ (table if p is None else table[p]) for p in picks])
        assert_same(aggregate([Term(matrix, p) for p in picks], table), expected, [table])


@both_paths
@pytest.mark.parametrize("density", [0.02, 0.4])
def test_new_values_reach_the_product_and_its_transpose(density, dtype, assert_same):
    matrix, table = sparse(200, 300, density), leaf(300, 5, dtype=dtype)
    for _ in range(3):
        expected = matrix.to_dense().to(dtype) @ table
        assert_same(aggregate([Term(matrix)], table), expected, [table])
        matrix = matrix.with_values(torch.randn_like(matrix.values))


@both_paths
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize(
    ("kind", "features", "dim"), [("sparse", 90, 70), ("dense", 3, 128), ("dense", 200, 5)]
)
def test_convolve_in_every_order(kind, features, dim, shared, dtype, device, assert_same):
    where = {"dtype": dtype, "device": device}
    adjacency, order = sparse(150, 150, 0.03, device), torch.randperm(150, device=device).int()
    if kind == "sparse":
        first = sparse(150, features, 0.1, device)
        tables = [first, first if shared else first.with_values(-first.values)]
    else:
        first = leaf(150, features, **where)
        tables = [first, first if shared else leaf(150, features, **where)]
    weight, bias, slope = leaf(features, dim, **where), leaf(dim, **where), leaf(1, **where)

    actual = convolve([Term(adjacency), Term(adjacency, order)], tables, weight, bias, slope)

    a, x, y = (m.to_dense().to(dtype) for m in (adjacency, *tables))
    expected = prelu(torch.cat([a @ x, a @ y[order]]) @ weight + bias, slope)
    leaves = [weight, bias, slope, *(tables if kind == "dense" else [])]
    assert_same(dense(actual), expected, leaves, 1e-3)


def test_a_fused_aggregation_allows_a_second_backward_pass():
    adjacency, features, weight = sparse(50, 50, 0.1), sparse(50, 9, 0.3), leaf(9, 64)
    patches = convolve([Term(adjacency)], [features], weight, leaf(64), leaf(1))
    loss = (patches @ patches.mean(0)).sum()
    first, second = (torch.autograd.grad(loss, weight, retain_graph=True) for _ in range(2))
    torch.testing.assert_close(first, second)


def test_a_broadcast_gradient_and_a_strided_table():
    matrix, table = sparse(30, 20, 0.2), leaf(64, 20)
    aggregate([Term(matrix)], table.T).sum().backward()
    torch.testing.assert_close(table.grad, matrix.to_dense().sum(0).expand(64, 20))


def test_a_table_of_the_wrong_height_is_refused():
    with pytest.raises(DGIError, match="shape"):
        aggregate([Term(sparse(5, 9, 0.5))], leaf(4, 3))


def test_threads_may_multiply_at_once():
    matrix, table = sparse(300, 200, 0.1), torch.randn(200, 128)
    with ThreadPoolExecutor(4) as pool:
        products = list(pool.map(lambda _: aggregate([Term(matrix)], table), range(16)))
    for product in products:
        torch.testing.assert_close(product, matrix.to_dense() @ table)


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_the_thread_count_changes_no_digit(threads):
    adjacency, features = sparse(300, 300, 0.02), sparse(300, 200, 0.2)
    terms = [Term(adjacency, torch.randperm(300).int()), Term(adjacency)]
    leaves, usual = [leaf(200, 5 * 64), leaf(5 * 64), leaf(1)], torch.get_num_threads()

    def results():
        patches = dense(convolve(terms, [features] * 2, *leaves))
        return patches, *torch.autograd.grad(patches.square().sum(), leaves[0])

    expected = results()
    torch.set_num_threads(threads)
    try:
        torch.testing.assert_close(results(), expected, rtol=0, atol=0)
    finally:
        torch.set_num_threads(usual)


def test_long_rows_may_list_a_column_twice():
    columns = np.random.default_rng(0).integers(300, size=4000)
    matrix = sp.csr_array((np.ones(4000, np.float32), columns, [0, 2000, 4000]), (2, 300))
    table, expected = torch.randn(300, 5), torch.tensor(matrix.toarray())
    actual = aggregate([Term(SparseMatrix(matrix))], table)
    torch.testing.assert_close(actual, expected @ table, rtol=1e-4, atol=1e-3)


def test_a_transpose_on_the_device_is_scipys(device):
    matrix = sp.random_array((30, 20), density=0.1, rng=0, dtype=np.float32, format="csr")
    transposed = SparseMatrix(matrix, device)._transposed_on_device()
    assert (transposed.on_host != matrix.T).nnz == 0


def test_long_rows_over_a_tall_table_are_cut_without_changing_a_sum(monkeypatch):
    random = np.random.default_rng(0)
    matrix = sp.random_array((30, 3000), density=0.04, rng=random, dtype=np.float32).tolil()
    matrix[3] = 0
    table = torch.randn(3000, 70)
    whole = aggregate([Term(SparseMatrix(matrix.tocsr()))], table)
    monkeypatch.setattr("dgi.ops.sparse._TALL_BLOCK_ROWS", 700)
    monkeypatch.setattr("dgi.ops.sparse._TALL_JOB_ROWS", 8)
    cut = SparseMatrix(matrix.tocsr())
    assert len(cut.schedule.starts) == 4 * 30
    assert torch.equal(aggregate([Term(cut)], table), whole)
    np.testing.assert_allclose(whole, matrix @ table.numpy(), atol=1e-4)


@both_paths
def test_second_derivatives_are_those_of_a_dense_product(dtype):
    matrix = sp.random_array((7, 5), density=0.5, format="csr", dtype=np.float32, rng=0)
    table = torch.randn(5, 3, dtype=dtype, requires_grad=True)

    def penalised_gradient(product):
        loss = product.square().sum()
        (gradient,) = torch.autograd.grad(loss, table, create_graph=True)
        return torch.autograd.grad(loss + gradient.square().sum(), table)[0]

    found = penalised_gradient(aggregate([Term(SparseMatrix(matrix))], table))
    expected = penalised_gradient(torch.tensor(matrix.toarray(), dtype=dtype) @ table)
    torch.testing.assert_close(found, expected)
