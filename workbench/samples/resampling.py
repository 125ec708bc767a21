"""Change a waveform's rate. An output's `run.py` holds this same code, so it imports nothing of the app."""

import math
from typing import Any

import numpy as np

_ZERO_CROSSINGS = 32
_KAISER_BETA = 9.0
_PASSBAND = 0.95


def resample(waveform: "np.ndarray[Any, Any]", source: int, target: int) -> "np.ndarray[Any, Any]":
    """A polyphase windowed-sinc filter. soxr has no build for Windows on Arm, and SciPy is large for one function."""
    if source == target:
        return waveform
    common = math.gcd(source, target)
    up, down = target // common, source // common
    cutoff = _PASSBAND * min(1, up / down)
    reach = math.ceil(_ZERO_CROSSINGS / cutoff)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(waveform, reach), 2 * reach + 1)
    result = np.empty(math.ceil(len(waveform) * up / down), np.float32)
    for phase in range(min(up, len(result))):
        start, remainder = divmod(phase * down, up)
        distance = np.arange(-reach, reach + 1) - remainder / up
        taps = np.sinc(cutoff * distance) * np.i0(_KAISER_BETA * np.sqrt(1 - (distance / (reach + 1)) ** 2))
        result[phase::up] = np.einsum("ij,j->i", windows[start::down], (taps / taps.sum()).astype(np.float32))
    return result
