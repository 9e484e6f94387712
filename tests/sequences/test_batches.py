import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

import dgi
from dgi.graph.device import Sampler
from dgi.sequences import Corpus, Framing, TextPairs, Windows

CPU = torch.device("cpu")


@given(st.lists(st.integers(1, 30), max_size=40), st.integers(1, 6))
def test_windows_are_unbroken_parts_of_every_sequence_with_a_future(lengths, size):
    frames = [100 * n + torch.arange(length) for n, length in enumerate([9, *lengths])]
    windows, met = Windows(frames, 8, size, 0, CPU), set()
    for batch in map(windows, range(40 * len(windows.owners) // size + 9)):
        assert 2 <= batch.shape[1] <= 8
        assert (batch.diff() == 1).all()
        met.update((batch[:, 0] // 100).tolist())
    assert met == {n for n, one in enumerate(frames) if len(one) > 1}


@given(st.lists(st.integers(0, 12), max_size=8), st.integers(1, 4))
def test_a_context_is_another_token_of_the_same_sequence(lengths, window):
    rows = [[100 * n + at for at in range(length)] for n, length in enumerate([2, *lengths])]
    corpus = Corpus.of(rows, 1)
    centres, near, _ = TextPairs(corpus, window, 16, 2, 0)(0)
    tokens = np.array(corpus.vocabulary, int)
    apart = abs(tokens[near.numpy()] - tokens[centres.numpy(), None])
    assert 1 <= apart.min() <= apart.max() <= window


def test_walks_follow_the_direction_of_edges():
    ring = dgi.Graph(sp.csr_array(np.roll(np.eye(5), 1, 1)), directed=True)
    assert Sampler(ring.edges, CPU).walks(torch.tensor([1]), 4).tolist() == [[3, 4, 0, 1]]


def test_frames_are_standardised_as_at_fit_and_matched_by_name():
    values = np.random.default_rng(0).normal([1e9, 0, 7], [1, 5, 0], (50, 3))
    framing, frames = Framing.fit(
        dgi.Sequences([values[:20], values[20:]], channels="abc"), "series"
    )
    expected = (values - values.mean(0)) / (values.std(0) + np.array([0, 0, 1]))
    np.testing.assert_allclose(torch.cat(frames), expected, atol=1e-5)
    (later,) = framing.apply(dgi.Sequences([values[:5, ::-1]], channels="cba"))
    np.testing.assert_allclose(later, expected[:5], atol=1e-5)


@pytest.mark.parametrize("kind", ["spectrum", "waveform"])
def test_audio_is_the_same_at_any_rate_type_and_number_of_channels(kind):
    def tones(rate):
        times = np.arange(rate // 2) / rate
        return np.sin(
            2 * np.pi * np.outer(times, np.arange(90, 3000, 170)) + np.arange(18) ** 2
        ).mean(1) * np.sin(2 * np.pi * times)

    framing, (frames,) = Framing.fit(dgi.Sequences([tones(8000)], rate=8000), kind)
    stereo = (np.stack([tones(44100)] * 2, 1) * 2**15).astype(np.int16)
    (other,) = framing.apply(dgi.Sequences([stereo], rate=44100))
    assert (frames - other)[:, :34].abs().mean() < 0.02


def test_one_short_sequence_does_not_cut_the_others():
    windows = Windows([torch.zeros(60)] * 20 + [torch.zeros(2)], 64, 32, 0, CPU)
    assert np.mean([windows(number).shape[1] for number in range(100)]) > 50
