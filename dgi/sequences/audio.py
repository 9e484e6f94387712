"""From samples to a frame for each hundredth of a second."""

from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgi.errors import DGIError

# The product of the strides in the paper's encoder.
WAVEFORM_HOP = 160
# How new models see sound. `silence` is the power that keeps a logarithm finite.
SPECTRUM = {"bands": 40, "window_seconds": 0.025, "hop_seconds": 0.01, "silence": 1e-8}
_MAX_CHANNELS = 64


def mono(name: str, samples: NDArray[Any], rate: int, wanted_rate: int) -> Tensor:
    """Return one channel, [samples], at `wanted_rate`. Integers are scaled to a full scale of 1."""
    if samples.ndim > 2 or samples[0].size > _MAX_CHANNELS:
        found = list(samples.shape)
        raise DGIError(f"recording {name!r} must be [samples] or [samples, channels], not {found}")
    signal = samples.reshape(len(samples), -1).mean(1, dtype=np.float32)
    if samples.dtype.kind in "iu":
        if samples.itemsize > 4:
            raise DGIError(f"recording {name!r} has no known full scale; pass floats or int16")
        signal = signal / 2.0 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")
    if rate != wanted_rate:
        from scipy.signal import resample_poly

        signal = resample_poly(signal, wanted_rate, rate)
    return torch.tensor(signal, dtype=torch.float32)


def blocks(signal: Tensor) -> Tensor:
    """Cut a signal into [frames, WAVEFORM_HOP], with silence to fill the last frame."""
    return torch.nn.functional.pad(signal, (0, -len(signal) % WAVEFORM_HOP)).view(-1, WAVEFORM_HOP)


def log_spectrum(
    signal: Tensor, rate: int, bands: int, window_seconds: float, hop_seconds: float, silence: float
) -> Tensor:
    """Return a signal's log power on the mel scale, [frames, bands]."""
    size = round(rate * window_seconds)
    hop = round(rate * hop_seconds)
    window = torch.hann_window(size)
    bins = torch.stft(signal, size, hop, window=window, pad_mode="constant", return_complex=True)
    return (bins.abs().square().T @ _mel_filters(size, rate, bands) + silence).log()


@cache
def _mel_filters(size: int, rate: int, bands: int) -> Tensor:
    """Return triangles that are evenly spaced in log(1 + hertz / 700), as [bins, bands]."""
    mels = (torch.fft.rfftfreq(size, 1 / rate) / 700).log1p()
    places = mels / mels[-1] * (bands + 1)
    triangles: Tensor = (1 - (places[:, None] - torch.arange(1, bands + 1)).abs()).clamp(min=0)
    return triangles
