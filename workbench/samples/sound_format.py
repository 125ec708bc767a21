"""From a waveform to a model's input. An output's `run.py` holds this same code, with that of `waveforms`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.samples.waveforms import whisper_features


class SoundFormat(NamedTuple):
    rate: int  # in Hz
    length: int | None  # in samples; None keeps the recording's own
    padding_value: float
    normalizes: bool  # to a mean of 0 and a variance of 1
    normalizes_padding: bool  # whether the padding counts as sound in that
    bands: int  # of Whisper's log-mel features; 1 for the waveform itself
    n_fft: int
    hop_length: int


def to_input(sound: NDArray[Any], form: SoundFormat) -> tuple[NDArray[Any], NDArray[Any]]:
    """The input's values and a mask of what is no padding, without a batch axis. `sound` is at most `length` long."""
    waveform = np.full(form.length or len(sound), form.padding_value, np.float32)
    waveform[: len(sound)] = sound
    mask = np.arange(len(waveform)) < len(sound)
    if form.normalizes:
        part = waveform if form.normalizes_padding else waveform[: len(sound)]
        part[:] = (part - part.mean()) / np.sqrt(part.var() + 1e-7)
    if form.bands == 1:
        return waveform, mask
    frames = len(waveform) // form.hop_length
    features = whisper_features(waveform, form.rate, form.n_fft, form.hop_length, form.bands, frames)
    return features, mask[:: form.hop_length]
