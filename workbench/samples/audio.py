"""Read a recording as one channel at a model's sampling rate."""

import math
from pathlib import Path

import numpy as np

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import shown
from workbench.base.limits import MAX_AUDIO_SECONDS
from workbench.samples.resampling import resample
from workbench.samples.sample import Array

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus")

_MAX_RATE = 768_000


def read_audio(path: Path, rate: int, max_samples: int | None = None) -> tuple[Array, bool]:
    """The waveform as float32, and whether it was cut to `max_samples`."""
    try:
        waveform, length = decode_audio(path, rate, max_samples)
    except OSError as error:
        raise file_error(error, f"read {shown(path)}") from error
    except ValueError as error:
        raise WorkbenchError(f"Cannot use {path.name}: {error}.", "Give a WAV, FLAC or MP3 file.") from error
    return waveform, length > len(waveform)


def decode_audio(path: Path, rate: int, max_samples: int | None) -> tuple[Array, int]:
    """The waveform, and its length before any cut. Raises OSError or ValueError with the reason."""
    import soundfile  # loads a native library

    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
            own_rate, frames = file.samplerate, file.frames
            # A little more than is kept, so that the filter does not run into the cut.
            wanted = frames if max_samples is None else min(frames, math.ceil(max_samples * own_rate / rate) + 4096)
            if wanted > MAX_AUDIO_SECONDS * own_rate:
                raise ValueError(f"it is longer than the limit of {MAX_AUDIO_SECONDS // 60} minutes")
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
