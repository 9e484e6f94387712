import pytest
import torch

from dgi import DGI, DGIError
from dgi.devices import pick_device, seeded
from dgi.settings import Settings
from dgi.train import train


class Scripted(torch.nn.Module):
    """Reports the loss that it is given. Adam moves its weight by the learning rate each step."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.unused = torch.nn.Parameter(torch.zeros(()))

    def forward(self, loss):
        return loss + self.weight.detach() - self.weight


def test_early_stopping_restores_the_weights_of_the_lowest_loss():
    model = Scripted()
    losses = train(model, [5, 6, 3, 4, 3, 9, 1].__getitem__, Settings(patience=3, learning_rate=1))
    assert losses == [5, 6, 3, 4, 3, 9]
    assert model.weight.item() == pytest.approx(2)


def test_steps_means_exactly_that_many():
    model = Scripted()
    with torch.no_grad():
        assert len(train(model, float, Settings(steps=30, learning_rate=1))) == 30
    assert model.weight.item() == pytest.approx(30)


def test_max_steps_ends_a_run_that_keeps_improving():
    assert len(train(Scripted(), lambda step: -step, Settings(max_steps=7))) == 7


def test_a_diverged_run_is_an_error():
    with pytest.raises(DGIError, match="nan at step 2"):
        train(Scripted(), [1, torch.nan].__getitem__, Settings())


@pytest.mark.parametrize(("terminal", "progress"), [("1", True), ("1", False), ("0", True)])
def test_only_a_terminal_gets_a_bar(terminal, progress, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    train(Scripted(), lambda _: 0.5, Settings(steps=4), progress=progress)
    out, err = capsys.readouterr()
    assert not out
    assert ("step 4  loss 0.5000" in err) == (terminal == "1" and progress)


def test_seeding_repeats_and_is_undone(device):
    before, draws = torch.get_rng_state(), []
    for seed in (1, 1, 2):
        with seeded(seed, torch.device(device)):
            draws.append(torch.rand(3, device=device).tolist())
    assert draws[0] == draws[1] != draws[2]
    assert torch.equal(torch.get_rng_state(), before)


def test_an_absent_device():
    with pytest.raises(DGIError, match="no device 'cuda:99'"):
        pick_device("cuda:99")


def test_a_cuda_graph_trains_alike_and_needs_cuda(graph, device):
    recorded = DGI("transductive", dim=16, steps=100, device=device, cuda_graph=True)
    if device == "cpu":
        with pytest.raises(DGIError, match="needs a CUDA device"):
            recorded.fit(graph)
    else:
        usual = DGI("transductive", dim=16, steps=100, device=device).fit(graph)
        assert recorded.fit(graph).losses_ == pytest.approx(usual.losses_, abs=0.05)


def test_accumulating_equals_one_larger_batch():
    class Fit(torch.nn.Linear):
        def forward(self, rows):
            return super().forward(rows).square().mean()

    rows, parted, whole = torch.randn(4, 3, 2, 5), Fit(5, 1), Fit(5, 1)
    whole.load_state_dict(parted.state_dict())
    losses = train(parted, rows.flatten(0, 1).__getitem__, Settings(steps=4, accumulate=3))
    assert losses == pytest.approx(train(whole, rows.__getitem__, Settings(steps=4)), rel=1e-5)
    torch.testing.assert_close(parted.weight, whole.weight)
