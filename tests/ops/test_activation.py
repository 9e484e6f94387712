import pytest
import torch
from torch.nn.functional import prelu

from dgi.ops.activation import activate, dense
from dgi.ops.strips import to_strips

READERS = {
    "dense": lambda h, v: dense(h),
    "mean": lambda h, v: h.mean(0),
    "dots": lambda h, v: h @ v,
    "dots of the head": lambda h, v: h[:131] @ v,
    "as DGI reads": lambda h, v: h @ (h[:150].mean(0).sigmoid() * v),
    "fused and dense": lambda h, v: dense(h).tanh() @ h[:150].mean(0),
    "more readers than slots": lambda h, v: h @ h.mean(0) + h @ v + h[:9].mean(0).sum(),
    "matrix": lambda h, v: h @ v[:, None],
}


def operands(width):
    return [torch.randn(shape, requires_grad=True) for shape in [(300, width), width, 1, width]]


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize("width", [3, 64, 200])
@pytest.mark.parametrize("packed", [True, False])
def test_readers_match_plain_torch(read, width, packed, assert_same):
    inputs, bias, slope, vector = leaves = operands(width)
    strips = to_strips(inputs.clone())
    if packed:
        strips = strips.transpose(0, 1).contiguous().transpose(0, 1)
    expected = read(prelu(inputs + bias, slope), vector)
    assert_same(read(activate(strips, bias, slope), vector), expected, leaves, 1e-3)


def test_overwritten_patches_are_never_read():
    inputs, bias, slope, vector = operands(64)
    patches = activate(to_strips(inputs.clone()), bias, slope)
    loss = (patches @ vector).sum()
    loss.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="used up"):
        patches.dense()
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_dense_patches_allow_a_second_backward_pass():
    inputs, bias, slope, _ = operands(64)
    loss = activate(to_strips(inputs.clone()), bias, slope).dense().square().sum()
    first, second = (torch.autograd.grad(loss, inputs, retain_graph=True) for _ in range(2))
    torch.testing.assert_close(first, second)


def test_nan_reaches_the_result():
    inputs, bias, slope, vector = operands(64)
    spoiled = inputs.detach().clone()
    spoiled[7, 3] = torch.nan
    dots = activate(to_strips(spoiled), bias, slope) @ vector
    assert dots.isnan().nonzero().tolist() == [[7]]
