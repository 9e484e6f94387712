"""Keeping a hand-written gradient from giving a wrong second derivative."""

from collections.abc import Callable
from functools import wraps

import torch

from dgi.errors import DGIError


def first_order[**Arguments, Result](
    backward: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Make a backward pass refuse `create_graph=True`.

    torch's `once_differentiable` would often treat its result as a constant, with no error.
    """

    @wraps(backward)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if torch.is_grad_enabled():
            raise DGIError(
                "create_graph=True needs second derivatives, which dgi's fused operations lack; "
                "compute in float64, and give Infomax a block_scores that holds all the scores"
            )
        return backward(*arguments, **keywords)

    return checked
