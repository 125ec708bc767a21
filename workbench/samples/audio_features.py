"""Recordings as a model's input: a waveform, or Whisper's log-mel features."""

from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from workbench.base.errors import WorkbenchError
from workbench.graph.model.description import TensorInfo
from workbench.graph.steps.preprocessor import FILE_NAME
from workbench.samples.audio import decode_audio
from workbench.samples.interface import ModelInterface
from workbench.samples.preprocessing import read_preprocessing
from workbench.samples.sample import Array, Sample, as_batch, fixed_size

Count = Annotated[int, Meta(ge=1, le=2**24)]

_TOP_HZ = 8000.0  # whatever the sampling rate
_DECADES_KEPT = 8.0


class AudioConfig(Struct, frozen=True):
    sampling_rate: Annotated[int, Meta(ge=1000, le=384_000)]
    feature_extractor_type: str = ""
    feature_size: Annotated[int, Meta(ge=1, le=1024)] = 1
    do_normalize: bool = False
    padding_value: float = 0.0
    return_attention_mask: bool = False
    n_fft: Annotated[int, Meta(ge=2, le=16384)] = 400
    hop_length: Count = 160
    n_samples: Count = 480_000


def read_audio_config(folder: Path | None) -> AudioConfig:
    return _config(ModelInterface((), (), folder))


def log_mel(waveform: Array, config: AudioConfig, frames: int | None = None) -> Array:
    """Whisper's features, as mel bands × frames. The waveform is cut or padded with silence to fill them."""
    frames = frames or config.n_samples // config.hop_length
    length = frames * config.hop_length
    padded = np.pad(waveform[:length].astype(np.float64), (0, max(0, length - len(waveform))))
    centred = np.pad(padded, config.n_fft // 2, mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(centred, config.n_fft)[:: config.hop_length][:frames]
    power = np.abs(np.fft.rfft(windows * np.hanning(config.n_fft + 1)[:-1])) ** 2
    decades = np.log10(np.maximum(_mel_filters(config) @ power.T, 1e-10))
    features: Array = (np.maximum(decades, decades.max() - _DECADES_KEPT) + 4) / 4
    return features.astype(np.float32)


def takes_audio(interface: ModelInterface) -> bool:
    return _sound_input(interface) is not None


class AudioEncoder:
    def __init__(self, interface: ModelInterface) -> None:
        if (info := _sound_input(interface)) is None:
            raise interface.unsuited("Recordings")
        self._info = info
        self._masks = [each for each in interface.inputs if each is not info]
        self.config = config = _config(interface)
        self._is_mel = config.feature_size > 1
        if self._is_mel and "whisper" not in config.feature_extractor_type.lower():
            raise WorkbenchError(
                f"The features of {config.feature_extractor_type or 'this model'} cannot be made here: "
                "only waveforms and Whisper's log-mel features can.",
                "Save them in an .npz file, and give that.",
            )
        shape = info.shape or ()
        bands = fixed_size(info, -2) if len(shape) == 3 else 1
        if bands not in (None, config.feature_size):
            raise interface.unsuited("Log-mel features" if self._is_mel else "A waveform")
        self._length = fixed_size(info, -1)
        if self._is_mel:
            self._length = self._length * config.hop_length if self._length else config.n_samples

    def encode(self, name: str, path: Path) -> Sample:
        config = self.config
        sound, whole = decode_audio(path, config.sampling_rate, self._length)
        waveform = np.full(self._length or len(sound), config.padding_value, np.float32)
        waveform[: len(sound)] = sound
        mask = np.arange(len(waveform)) < len(sound)
        if config.do_normalize:
            # As in transformers, the padding counts as sound unless the model is told where it is.
            part = waveform[: len(sound)] if config.return_attention_mask or self._masks else waveform
            part[:] = (part - part.mean()) / np.sqrt(part.var() + 1e-7)
        if self._is_mel:
            item, mask = log_mel(waveform, config, len(waveform) // config.hop_length), mask[:: config.hop_length]
        else:
            item = waveform[None] if len(self._info.shape or ()) == 3 else waveform
        feeds = {self._info.name: as_batch(item, self._info)} | {
            each.name: as_batch(mask, each) for each in self._masks
        }
        return Sample(name, feeds, file=path, length=whole, was_cut=whole > len(sound))


def _sound_input(interface: ModelInterface) -> TensorInfo | None:
    others = [info for info in interface.inputs if "mask" not in info.name.lower()]
    is_sound = len(others) == 1 and "float" in others[0].dtype and len(others[0].shape or ()) in (1, 2, 3)
    return others[0] if is_sound else None


def _config(interface: ModelInterface) -> AudioConfig:
    if (config := read_preprocessing(interface, AudioConfig)) is None:
        raise WorkbenchError(
            f"Nothing says which sampling rate the model takes: it has no {FILE_NAME}.",
            'Name one with --preprocessor. For a plain waveform, {"sampling_rate": 16000} is enough.',
        )
    return config


def _mel_filters(config: AudioConfig) -> Array:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz (15 mels) and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(_TOP_HZ / 1000) / step, config.feature_size + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))[:, None]
    hertz = np.fft.rfftfreq(config.n_fft, 1 / config.sampling_rate)
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.maximum(0, np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)))
    filters: Array = triangles * 2 / (high - low)
    return filters
