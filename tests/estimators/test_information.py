from math import log

import numpy as np
import pytest
import torch

import dgi
from dgi import DGIError
from dgi.estimators import information

RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.standard_normal((2, 3000, 2))
Y = 0.8 * X + 0.6 * NOISE
TRUTH = -log(1 - 0.8**2)


@pytest.fixture(autouse=True)
def _few_rounds(monkeypatch):
    monkeypatch.setattr(information, "_ROUNDS", 5)


@pytest.mark.parametrize("bound", [None, "infonce", "smile"])
def test_a_gaussian_pair(bound, device):
    result = dgi.mutual_information(X, Y, bound=bound, device=device)
    assert result.nats == pytest.approx(TRUTH, rel=0.15)
    assert (result.saturated, result.rows) == (False, 600)


def test_independent_rows_are_not_memorised():
    x, y = RANDOM.standard_normal((2, 400, 30))
    assert dgi.mutual_information(x, y).nats < 0.05


def test_units_and_tails_have_no_effect():
    changed = dgi.mutual_information(torch.tensor(X * 1e9), np.exp(3 * Y).tolist(), device="cpu")
    assert changed == dgi.mutual_information(X, Y, device="cpu")


def test_a_discrete_function():
    assert dgi.mutual_information(X[:, 0], X[:, 0] > 0).nats == pytest.approx(log(2), abs=0.08)


@pytest.mark.parametrize("bound", [None, "infonce"])
def test_a_copy_is_saturated(bound, caplog):
    result = dgi.mutual_information(X, X, bound=bound)
    assert result.saturated
    assert log(600) - 1.5 < result.nats <= result.ceiling
    assert "may be higher" in caplog.text


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y[:-1], {}, "x has 3,000 rows and y has 2,999"),
        (np.where(np.arange(3000) == 7, np.nan, 1), {}, "y: .* row 7, column 0 is nan"),
        (Y[:, :0], {}, "y has no columns"),
        (Y, {"bound": "hinge"}, "does not estimate"),
        (Y, {"bound": "smyle"}, "did you mean 'smile'"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(DGIError, match=message):
        dgi.mutual_information(X, y, **options)


def test_too_few_rows():
    with pytest.raises(DGIError, match="too few"):
        dgi.mutual_information(X[:99], Y[:99])
