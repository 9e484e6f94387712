import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dgi.ops import matmul, products, top_k


@pytest.mark.parametrize(
    "layout", [lambda m: m, lambda m: m.T.contiguous().T, lambda m: m.repeat(1, 2)[:, : m.shape[1]]]
)
@pytest.mark.parametrize("has_avx512", [False, True])
def test_a_large_product_is_the_plain_one(layout, has_avx512, assert_same, monkeypatch):
    monkeypatch.setattr(products, "_HAS_AVX512", has_avx512)
    left, right = (torch.randn(shape, requires_grad=True) for shape in [(2100, 90), (90, 300)])
    assert_same(matmul(layout(left), layout(right)), left @ right, [left, right], 1e-3)


@given(st.integers(1, 3000), st.integers(1, 7), st.booleans())
def test_top_k_is_that_of_all_scores(count, k, tied):
    queries, keys, k = torch.randn(9, 3), torch.randn(count, 3), min(k, count)
    keys = keys.round() if tied else keys
    values, rows = top_k(queries, keys, k)
    torch.testing.assert_close(values, (queries @ keys.T).topk(k).values)
    torch.testing.assert_close(values, (queries @ keys.T).gather(1, rows))
    assert all(len({*row}) == k for row in rows.tolist())
