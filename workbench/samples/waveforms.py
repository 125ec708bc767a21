"""Decode, resample and transform sound. An output's `run.py` holds this same code, so it imports nothing of the app."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_RATE = 768_000
_ZERO_CROSSINGS = 32
_KAISER_BETA = 9.0
_PASSBAND = 0.95
_TOP_HZ = 8000.0  # of the mel bands, whatever the sampling rate
_DECADES_KEPT = 8.0


def decode_audio(
    path: Path, rate: int, max_samples: int | None = None, max_seconds: float = math.inf
) -> tuple[NDArray[Any], int]:
    """One channel at that rate, and its length before any cut. Raises OSError or ValueError with the reason."""
    import soundfile  # loads a native library

    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
            own_rate, frames = file.samplerate, file.frames
            # A little more than is kept, so that the filter does not run into the cut.
            wanted = frames if max_samples is None else min(frames, math.ceil(max_samples * own_rate / rate) + 4096)
            if wanted > max_seconds * own_rate:
                raise ValueError(f"it is longer than the limit of {max_seconds / 60:g} minutes")
            if own_rate > _MAX_RATE:
                raise ValueError(f"it claims a sampling rate of {own_rate:,} Hz")
            channels = file.read(wanted, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise ValueError("it is not a recording in a known format") from error
    if not len(channels) or not np.isfinite(channels).all():
        raise ValueError("it holds no sound")
    waveform = resample(channels.mean(axis=1), own_rate, rate)
    whole = len(waveform) if wanted == frames else math.ceil(frames * rate / own_rate)
    return waveform[:max_samples], whole


def resample(waveform: NDArray[Any], source: int, target: int) -> NDArray[Any]:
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


def whisper_features(waveform: NDArray[Any], rate: int, n_fft: int, hop: int, bands: int, frames: int) -> NDArray[Any]:
    """Log-mel features, as bands x frames. The waveform is cut or padded with silence to fill them."""
    length = frames * hop
    padded = np.pad(waveform[:length].astype(np.float64), (0, max(0, length - len(waveform))))
    centred = np.pad(padded, n_fft // 2, mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(centred, n_fft)[::hop][:frames]
    power = np.abs(np.fft.rfft(windows * np.hanning(n_fft + 1)[:-1])) ** 2
    decades = np.log10(np.maximum(_mel_filters(rate, n_fft, bands) @ power.T, 1e-10))
    features: NDArray[Any] = (np.maximum(decades, decades.max() - _DECADES_KEPT) + 4) / 4
    return features.astype(np.float32)


def _mel_filters(rate: int, n_fft: int, bands: int) -> NDArray[Any]:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz (15 mels) and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(_TOP_HZ / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))[:, None]
    hertz = np.fft.rfftfreq(n_fft, 1 / rate)
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.maximum(0, np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)))
    filters: NDArray[Any] = triangles * 2 / (high - low)
    return filters
