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


def test_a_large_matrix_starts_on_a_huge_page():
    matrix = empty((4000, 256), torch.zeros(1))
    assert matrix.data_ptr() % 2**21 == 0
    assert matrix.shape == (4000, 256)
