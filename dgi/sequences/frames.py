"""What a model remembers of its sequences, to prepare later ones alike."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgi.errors import DGIError, few
from dgi.ids import rows_named
from dgi.sequences import audio
from dgi.sequences.sequences import Sequences
from dgi.typing import Record

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Framing:
    """How sequences become frames, the steps that an encoder reads.

    `kind` is "series", "spectrum", "waveform", or "tokens" for whole numbers left as they are.
    A frame has the shape `shape`. `shift` and `gain` standardise each place of its first axis.
    """

    kind: str
    rate: int | None
    channels: list[str] | None
    keys: list[str | None] | None
    shape: list[int]
    shift: list[float]
    gain: list[float]
    spectrum: Record  # the keywords of `audio.log_spectrum`

    @classmethod
    def fit(cls, sequences: Sequences, kind: str) -> tuple[Framing, list[Tensor]]:
        """Measure the sequences. Return their framing, and their frames as `apply` gives them."""
        rate = None if sequences.rates is None else Counter(sequences.rates).most_common(1)[0][0]
        draft = cls(kind, rate, sequences.channels, sequences.keys, [], [], [], audio.SPECTRUM)
        frames = draft._unscaled(sequences)
        framing = replace(draft, shape=list(frames[0].shape[1:]))
        framing._require_shape(sequences, frames)
        if kind != "tokens":
            # A waveform's frame holds samples of one channel.
            width = 1 if kind == "waveform" else framing.shape[0]
            tables = [np.moveaxis(array, 1, -1).reshape(-1, width) for array in frames]
            count = sum(map(len, tables))
            mean = sum(table.sum(0, dtype=float) for table in tables) / count
            spread = np.sqrt(sum(np.square(table - mean).sum(0) for table in tables) / count)
            varies = spread > 1e-14 * abs(mean)
            if not varies.any():
                raise DGIError("every step has the same values, so there is nothing to learn from")
            gain = varies / np.where(varies, spread, 1)
            framing = replace(framing, shift=np.ravel(mean).tolist(), gain=gain.tolist())
        return framing, framing._scaled(frames)

    def apply(self, sequences: Sequences) -> list[Tensor]:
        """Return the standardised frames of each sequence, [steps, *shape]."""
        if (self.rate is None) != (sequences.rates is None):
            wanted = "series, not audio" if self.rate is None else "audio, which has a rate"
            raise DGIError(f"the model was fitted to {wanted}")
        frames = self._unscaled(sequences)
        self._require_shape(sequences, frames)
        return self._scaled(frames)

    def _unscaled(self, sequences: Sequences) -> list[NDArray[Any]]:
        if self.rate is not None and sequences.rates is not None:
            other_rates = sorted({*sequences.rates} - {self.rate})
            if other_rates:
                log.warning("audio at %s Hz is resampled to %d Hz", few(other_rates), self.rate)
            recordings = zip(sequences.ids, sequences.arrays, sequences.rates, strict=True)
            signals = (audio.mono(*recording, self.rate) for recording in recordings)
            if self.kind == "waveform":
                return [audio.blocks(signal).numpy() for signal in signals]
            spectra = (audio.log_spectrum(signal, self.rate, **self.spectrum) for signal in signals)
            return [spectrum.numpy() for spectrum in spectra]
        if self.kind == "tokens":
            return sequences.arrays
        arrays = [array[:, None] if array.ndim == 1 else array for array in sequences.arrays]
        if self.channels is None or sequences.channels in (None, self.channels):
            return arrays
        problem = "the sequences lack channels that the model reads:"
        order = rows_named(sequences.channels or (), self.channels, problem)
        return [array[:, order] for array in arrays]

    def _require_shape(self, sequences: Sequences, frames: list[NDArray[Any]]) -> None:
        for name, array in zip(sequences.ids, frames, strict=True):
            if list(array.shape[1:]) != self.shape:
                raise DGIError(
                    f"sequence {name!r} has steps of shape {list(array.shape[1:])}, not "
                    f"{self.shape}; steps come first, and then channels"
                )
            if self.kind == "tokens" and array.dtype.kind not in "iu":
                raise DGIError(f"sequence {name!r} must hold whole numbers, as the others did")

    def _scaled(self, frames: list[NDArray[Any]]) -> list[Tensor]:
        if self.kind == "tokens":
            return [torch.from_numpy(array.astype(np.int64)) for array in frames]
        shape = (-1, *[1] * (len(self.shape) - 1))
        shift = np.reshape(self.shift, shape)
        gain = np.reshape(self.gain, shape)
        return [torch.from_numpy((array - shift) * gain).float() for array in frames]
