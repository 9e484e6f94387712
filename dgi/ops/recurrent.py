"""A GRU's outputs for many sequences at once, in products that stay in the cache."""

import torch
from torch import Tensor, nn

from dgi.ops.backend import tuned
from dgi.ops.products import matmul
from dgi.ops.strips import empty

# With fewer sequences, a step's products are too small to gain.
_LEAST_SEQUENCES = 192


def suits_fast_gru(module: nn.Module, inputs: Tensor) -> bool:
    """Tell whether `fast_gru` gives what `module` would for [steps, sequences, width], faster."""
    if type(module) is not nn.GRU or torch.is_grad_enabled() or not tuned(inputs):
        return False
    if module._forward_hooks or module._forward_pre_hooks:  # as pruning adds
        return False
    is_plain = module.num_layers == 1 and module.bias and not module.bidirectional
    return is_plain and not module.batch_first and inputs.shape[1] >= _LEAST_SEQUENCES


def fast_gru(module: nn.Module, inputs: Tensor) -> Tensor:
    """Return the state after each step, [steps, sequences, dim], with no gradient."""
    from_input, from_state, input_bias, state_bias = module.parameters()
    dim = from_state.shape[1]
    gate_weights = torch.cat([from_input[: 2 * dim], from_state[: 2 * dim]], 1).T
    gate_bias = (input_bias + state_bias)[: 2 * dim]
    states = empty((*inputs.shape[:2], dim), inputs)
    state = inputs.new_zeros(states.shape[1:])
    for step, out in zip(inputs, states, strict=True):
        gates = matmul(torch.cat([step, state], 1), gate_weights).add_(gate_bias).sigmoid_()
        reset, update = gates.split(dim, 1)
        new = matmul(step.contiguous(), from_input[2 * dim :].T).add_(input_bias[2 * dim :])
        new.addcmul_(reset, matmul(state, from_state[2 * dim :].T).add_(state_bias[2 * dim :]))
        new.mul_(2).sigmoid_().mul_(2).sub_(1)  # tanh, which torch computes far more slowly
        state = torch.lerp(new, state, update, out=out)
    return states
