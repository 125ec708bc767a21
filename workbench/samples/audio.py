"""Read a recording as one channel at a model's sampling rate."""

from pathlib import Path

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import shown
from workbench.base.limits import MAX_AUDIO_SECONDS
from workbench.samples.sample import Array
from workbench.samples.waveforms import decode_audio

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus")


def read_audio(path: Path, rate: int, max_samples: int | None = None) -> tuple[Array, bool]:
    """The waveform as float32, and whether it was cut to `max_samples`."""
    try:
        waveform, length = decode_audio(path, rate, max_samples, MAX_AUDIO_SECONDS)
    except OSError as error:
        raise file_error(error, f"read {shown(path)}") from error
    except ValueError as error:
        raise WorkbenchError(f"Cannot use {path.name}: {error}.", "Give a WAV, FLAC or MP3 file.") from error
    return waveform, length > len(waveform)
