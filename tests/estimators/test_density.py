import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm
from torch import nn
from torch.distributions import Uniform

import dgi


class Bell(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean, self.log_spread = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))

    def forward(self, x):
        return 300 - ((x - self.mean) / self.log_spread.exp()).square() / 2


@pytest.mark.parametrize("noise", [None, Uniform(-9.0, 9.0)])
def test_it_finds_the_parameters_and_the_normaliser(noise, tmp_path, device):
    data = np.random.default_rng(0).normal(3, 0.5, 4000)
    dgi.NCE(Bell(), device=device).fit(data, noise).save(tmp_path / "model")
    model, points = dgi.load(tmp_path / "model", density=Bell()), np.linspace(2, 4, 5)
    assert model.log_normaliser_ == pytest.approx(300 + np.log(0.5 * (2 * np.pi) ** 0.5), abs=0.05)
    np.testing.assert_allclose(model.log_prob(points), norm(3, 0.5).logpdf(points), atol=0.15)


@pytest.mark.parametrize(
    ("data", "noise", "message"),
    [
        (np.ones(9), None, "vary freely"),
        (np.arange(9), Uniform(torch.zeros(1), torch.ones(1)), "must cover"),
        (np.arange(9), Uniform(torch.zeros(2), torch.ones(2)), r"shape \[2\], and a row \[1\]"),
        (np.random.default_rng(0).random((9, 2)), None, "one log value"),
    ],
)
def test_bad_input(data, noise, message):
    with pytest.raises(dgi.DGIError, match=message):
        dgi.NCE(Bell()).fit(data, noise)


def test_later_rows_must_be_like_the_first():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
    model = dgi.NCE(nn.Linear(2, 1), steps=1).fit(frame)
    np.testing.assert_allclose(model.log_prob(frame[["b", "a"]]), model.log_prob(frame.to_numpy()))
    with pytest.raises(dgi.DGIError, match=r"rows of shape \[2\]"):
        model.log_prob([0.0, 1.0])
