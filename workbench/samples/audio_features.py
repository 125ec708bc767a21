"""Recordings as a model's input: a waveform, or Whisper's log-mel features."""

import re
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from workbench.base.errors import WorkbenchError
from workbench.base.limits import MAX_AUDIO_SECONDS
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.sidecar_configs import PREPROCESSOR
from workbench.samples.interface import ModelInterface
from workbench.samples.sample import Array, Sample, as_batch, fixed_size
from workbench.samples.sound_format import SoundFormat, to_input
from workbench.samples.waveforms import decode_audio, whisper_features

Count = Annotated[int, Meta(ge=1, le=2**24)]

_LENGTH = re.compile(r"(^|[^a-z])(lens?|lengths?|(n|num)_?samples)($|[^a-z])", re.IGNORECASE)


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


def log_mel(waveform: Array, config: AudioConfig, frames: int) -> Array:
    return whisper_features(
        waveform, config.sampling_rate, config.n_fft, config.hop_length, config.feature_size, frames
    )


class AudioEncoder:
    def __init__(self, interface: ModelInterface) -> None:
        info = _sound_input(interface)
        if info is None:
            raise interface.unsuited("Recordings")
        self.info = info
        others = [each for each in interface.inputs if each is not info]
        self._masks = list(filter(_is_mask, others))
        self.lengths = [each for each in others if _is_length(each) and "int" in each.dtype]
        _require_no_settings([each.name for each in others if each not in (*self._masks, *self.lengths)])
        config = _config(interface)
        is_mel = config.feature_size > 1
        if is_mel and "whisper" not in config.feature_extractor_type.lower():
            raise WorkbenchError(
                f"The features of {config.feature_extractor_type or 'this model'} cannot be made here: "
                "only waveforms and Whisper's log-mel features can.",
                "Save them in an .npz file, and give that.",
            )
        shape = info.shape or ()
        bands = fixed_size(info, -2) if len(shape) == 3 else 1
        if bands not in (None, config.feature_size):
            raise interface.unsuited("Log-mel features" if is_mel else "A waveform")
        length = fixed_size(info, -1)
        if is_mel:
            length = length * config.hop_length if length else config.n_samples
        self.format = SoundFormat(
            rate=config.sampling_rate,
            length=length,
            padding_value=config.padding_value,
            normalizes=config.do_normalize,
            normalizes_padding=not (config.return_attention_mask or others),  # as in transformers
            bands=config.feature_size,
            n_fft=config.n_fft,
            hop_length=config.hop_length,
        )

    def encode(self, name: str, path: Path) -> Sample:
        sound, whole = decode_audio(path, self.format.rate, self.format.length, MAX_AUDIO_SECONDS)
        values, mask = to_input(sound, self.format)
        if values.ndim == 1 and len(self.info.shape or ()) == 3:
            values = values[None]
        feeds = {self.info.name: as_batch(values, self.info)}
        feeds |= {each.name: as_batch(mask, each) for each in self._masks}
        for each in self.lengths:
            shape = [size if isinstance(size, int) else 1 for size in each.shape or ()]
            feeds[each.name] = np.full(shape, mask.sum(), each.array_type)
        return Sample(name, feeds, file=path, length=whole, was_cut=whole > len(sound))


def _is_mask(info: TensorInfo) -> bool:
    return "mask" in info.name.lower()


def _is_length(info: TensorInfo) -> bool:
    """One for each item of the batch. As floats, some models take shares of the longest."""
    return info.shape is not None and info.shape[1:] in ((), (1,)) and bool(_LENGTH.search(info.name))


def _require_no_settings(names: list[str]) -> None:
    if names:
        steps = " ".join(f"--pre drop:on={name},value=NUMBER" for name in names)
        raise WorkbenchError(
            f"A recording gives no value for the model's {', '.join(names)}.",
            f"Fix each when you compile, with {steps}. Or give an .npz file with an array for each input.",
        )


def _sound_input(interface: ModelInterface) -> TensorInfo | None:
    """The one input that is no mask, length or single number."""
    others = [info for info in interface.inputs if not (_is_mask(info) or _is_length(info) or info.shape in ((), (1,)))]
    is_sound = len(others) == 1 and "float" in others[0].dtype and len(others[0].shape or ()) in (1, 2, 3)
    return others[0] if is_sound else None


def _config(interface: ModelInterface) -> AudioConfig:
    name, settings = interface.audio_settings()
    if not name:
        raise WorkbenchError(
            f"Nothing says which sampling rate the model takes: it has no {PREPROCESSOR}.",
            'Name one with --preprocessor. For a plain waveform, {"sampling_rate": 16000} is enough.',
        )
    try:
        return msgspec.convert(settings, AudioConfig)
    except msgspec.ValidationError as error:
        raise WorkbenchError(
            f"{name} cannot be used: {error}.", "Repair it, or name another with --preprocessor."
        ) from error
