"""A GRU on many sequences at once, with fewer and larger products than torch makes on the CPU.

The gates are named as in torch's manual: with x the input and h the state, both mapped linearly,
reset = sigmoid(x + h), update = sigmoid(x + h) and new = tanh(x + reset * h).
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dgi.ops.backend import tuned
from dgi.ops.derivatives import first_order
from dgi.ops.products import linear_map, matmul
from dgi.ops.strips import empty

# With fewer sequences, a step's products are too small to gain.
_LEAST_SEQUENCES = 16


def suits_fast_gru(module: nn.Module, inputs: Tensor) -> bool:
    """Tell whether `fast_gru` gives what `module` would for [steps, sequences, width], faster."""
    if type(module) is not nn.GRU or not tuned(inputs):
        return False
    if module._forward_hooks or module._forward_pre_hooks:  # as pruning adds
        return False
    is_plain = module.num_layers == 1 and module.bias and not module.bidirectional
    return is_plain and not module.batch_first and inputs.shape[1] >= _LEAST_SEQUENCES


def fast_gru(module: nn.Module, inputs: Tensor) -> Tensor:
    """Return the state after each step, [steps, sequences, dim]."""
    input_weight, state_weight, input_bias, state_bias = module.parameters()
    steps, sequences, _ = inputs.shape
    if torch.is_grad_enabled():
        mapped = matmul(inputs.flatten(0, 1), input_weight.T).add_(input_bias)
        by_step = mapped.view(steps, sequences, -1)
        states: Tensor = _Recurrence.apply(by_step, state_weight, state_bias)
        return states
    # Inputs are mapped a step at a time, so that all but the states stays in the cache.
    map_input = linear_map(input_weight, input_bias, sequences)
    map_state = linear_map(state_weight, state_bias, sequences)
    states = empty((steps, sequences, state_weight.shape[1]), inputs)
    state = torch.zeros_like(states[0])
    for step, out in zip(inputs, states, strict=True):
        _advance(map_input(step.contiguous()), map_state, state, out)
        state = out
    return states


def _advance(
    mapped: Tensor, map_state: Callable[[Tensor], Tensor], state: Tensor, out: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Write the next state to `out`. Return the three gates, and the state's share of `new`."""
    widths = [2 * state.shape[1], state.shape[1]]
    input_to_gates, input_to_new = mapped.split_with_sizes(widths, 1)
    state_to_gates, state_to_new = map_state(state).split_with_sizes(widths, 1)
    reset, update = state_to_gates.add_(input_to_gates).sigmoid_().chunk(2, 1)
    new = torch.addcmul(input_to_new, reset, state_to_new)
    new.mul_(2).sigmoid_().mul_(2).sub_(1)  # tanh, which torch computes far more slowly
    torch.lerp(new, state, update, out=out)
    return reset, update, new, state_to_new


class _Recurrence(torch.autograd.Function):
    """The states from the mapped inputs. The weight's gradient is one product for all steps."""

    @staticmethod
    def forward(ctx: Any, mapped: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        steps, sequences, _ = mapped.shape
        map_state = linear_map(weight, bias, sequences)
        states = empty((steps + 1, sequences, weight.shape[1]), mapped)
        states[0] = 0
        ctx.gates = [
            _advance(step, map_state, before, after)
            for step, before, after in zip(mapped, states, states[1:], strict=False)
        ]
        ctx.save_for_backward(weight, states)
        return states[1:].clone()

    @staticmethod
    @first_order
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        weight, states = ctx.saved_tensors
        steps, sequences, dim = upstream.shape
        map_back = linear_map(weight.T, None, sequences)
        to_inputs = empty((steps, sequences, 3 * dim), upstream)
        to_mapped_states = empty((steps, sequences, 3 * dim), upstream)
        from_later = torch.zeros_like(upstream[0])
        for step in reversed(range(steps)):
            reset, update, new, state_to_new = ctx.gates[step]
            to_reset, to_update, to_new = to_inputs[step].chunk(3, 1)
            to_state = from_later.add_(upstream[step])
            kept = to_state * update
            _tanh_backward(to_state - kept, new, grad_input=to_new)
            _sigmoid_backward(to_new * state_to_new, reset, grad_input=to_reset)
            _sigmoid_backward((states[step] - new).mul_(to_state), update, grad_input=to_update)
            to_mapped = torch.cat(
                [to_reset, to_update, to_new * reset], 1, out=to_mapped_states[step]
            )
            from_later = map_back(to_mapped).add_(kept)
        by_row = to_mapped_states.flatten(0, 1)
        return to_inputs, matmul(by_row.T, states[:-1].flatten(0, 1)), by_row.sum(0)


# Each takes the gradient of a function's result, and that result.
_tanh_backward = torch.ops.aten.tanh_backward.grad_input
_sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
