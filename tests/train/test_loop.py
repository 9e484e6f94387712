import pytest
import torch

from dgi import DGI, DGIError, mi
from dgi.devices import pick_device, seeded
from dgi.estimators.recording import is_recordable
from dgi.ops import backend_of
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


@pytest.mark.parametrize("unread", [1, 4, 16])
def test_early_stopping_restores_the_weights_of_the_lowest_loss(unread, device, monkeypatch):
    """The steps that a device runs ahead change nothing, even with a lower loss or none."""
    monkeypatch.setitem(vars(backend_of(torch.device(device))), "steps_between_reads", unread)
    model = Scripted().to(device)
    script = [5, 6, 3, 4, 3, 9, 1, *[torch.nan] * 9]
    losses = train(model, script.__getitem__, Settings(patience=3, learning_rate=1))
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


@pytest.mark.parametrize(
    "settings",
    [
        {"steps": 40},
        {"patience": 3, "max_steps": 90},
        {"steps": 20, "corruption": "dropout", "readout": "attention", "accumulate": 2},
        {"steps": 20, "encoder": "gin", "layers": 2, "critic": "separable", "bound": "infonce"},
        {"steps": 20, "encoder": "sage", "layers": 2, "readout": "max", "bound": "hinge"},
    ],
    ids=str,
)
def test_a_cuda_graph_trains_alike_and_needs_cuda(settings, graph, device):
    recorded = DGI("transductive", dim=16, device=device, cuda_graph=True, **settings)
    if device == "cpu":
        with pytest.raises(DGIError, match="needs a CUDA device"):
            recorded.fit(graph)
    else:
        usual = recorded.clone(cuda_graph=False).fit(graph)
        assert recorded.fit(graph).losses_ == pytest.approx(usual.losses_, abs=1e-3)


def test_only_a_step_of_known_parts_can_be_recorded(graph):
    class OwnBound(mi.JensenShannon):
        pass

    def recordable(preset="transductive", **settings):
        model = DGI(preset, dim=4, steps=0, device="cpu", **settings)
        source = model.fit_graph(graph)
        return is_recordable(model.model_, model._batches(model.model_, source, model.settings_))

    assert recordable()
    assert recordable(corruption="shuffle+dropout", bound="nce")
    assert not recordable(corruption="shuffle+flips")
    assert not recordable(bound=OwnBound())
    assert not recordable(readout=lambda patches: patches.mean(0))
    assert not recordable(batch_size=8)
    assert not recordable("auto")


def test_accumulating_equals_one_larger_batch():
    class Fit(torch.nn.Linear):
        def forward(self, rows):
            return super().forward(rows).square().mean()

    rows, parted, whole = torch.randn(4, 3, 2, 5), Fit(5, 1), Fit(5, 1)
    whole.load_state_dict(parted.state_dict())
    losses = train(parted, rows.flatten(0, 1).__getitem__, Settings(steps=4, accumulate=3))
    assert losses == pytest.approx(train(whole, rows.__getitem__, Settings(steps=4)), rel=1e-5)
    torch.testing.assert_close(parted.weight, whole.weight)
