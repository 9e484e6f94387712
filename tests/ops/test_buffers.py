import torch

from dgi.ops.strips import empty, recycling


def test_memory_is_reused_only_after_its_last_view_dies():
    like = torch.zeros(1)
    with recycling():
        matrix = empty((100, 64), like)
        address, view = matrix.data_ptr(), matrix[3:].detach()
        del matrix
        other = empty((100, 64), like)
        assert other.data_ptr() != address
        del view
        assert empty((100, 64), like).data_ptr() == address
    assert address % 64 == 0
