from math import log

import pytest
import torch
from torch import nn

from dgi import mi
from dgi.methods import Futures, PredictiveCoding
from dgi.nn import CONTEXTS, STEP_ENCODERS, Context


@pytest.mark.parametrize("same_sequence", [False, True])
@pytest.mark.parametrize("horizon", [1, 3, 9])
def test_the_loss_is_the_papers(same_sequence, horizon, assert_same):
    z, c = torch.randn(3, 5, 4, requires_grad=True), torch.randn(3, 5, 6, requires_grad=True)
    futures, terms = Futures(6, 4, horizon, same_sequence), []
    for b in range(3):
        for t in range(5):
            for k, w in enumerate(futures.heads.weight.split(4), 1):
                if t + k < 5:
                    rivals = z[b] if same_sequence else z.flatten(0, 1)
                    terms.append((rivals @ w @ c[b, t]).logsumexp(0) - z[b, t + k] @ w @ c[b, t])
    loss = mi.Infomax(mi.Dot(), mi.InfoNCE())(futures(z, c))
    assert_same(loss, torch.stack(terms).mean(), [z, c, futures.heads.weight])


def test_uniform_scores_give_the_log_of_the_candidates():
    contrast = Futures(2, 2, 3)(torch.ones(4, 7, 2), torch.randn(4, 7, 2))
    assert mi.Infomax(mi.Dot(), mi.InfoNCE())(contrast).item() == pytest.approx(log(28))


@pytest.mark.parametrize("encoder", STEP_ENCODERS)
@pytest.mark.parametrize("context", CONTEXTS)
def test_in_training_a_context_sees_no_future_and_no_other_sequence(encoder, context):
    parts = STEP_ENCODERS[encoder](160, 4), Context(CONTEXTS[context](4, 5)), Futures(5, 4, 2)
    model = PredictiveCoding(*parts, mi.Infomax(mi.Dot(), mi.InfoNCE())).train()
    frames, changed = torch.randn(2, 3, 6, 160)
    changed[1, :4] = frames[1, :4]
    one, other = (model.context(model.encoder(batch))[1] for batch in (frames, changed))
    torch.testing.assert_close(one[:4], other[:4])
    assert not torch.allclose(one[4], other[4])


def test_a_recurrent_layer_reads_along_time_in_either_layout():
    first, later, z = nn.GRU(3, 4, batch_first=True), nn.GRU(3, 4), torch.randn(2, 5, 3)
    later.load_state_dict(first.state_dict())
    torch.testing.assert_close(Context(later)(z), first(z)[0])
