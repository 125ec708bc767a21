"""The files beside a model that an app needs to feed it and to read its answers.

An app's own files may have the same names, so a file's content decides whether it is the model's.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workbench.base.errors import WorkbenchError
from workbench.base.files import StrPath, read_small
from workbench.graph.model.pictures.transformers_config import is_refused
from workbench.graph.model.sentence_text import LIBRARY_CONFIG, TRANSFORMER_CONFIGS
from workbench.graph.model.sidecar_configs import find_config
from workbench.samples.folders import is_sample
from workbench.samples.labels import LABELS
from workbench.stages.context import Context
from workbench.stages.handoff.credentials import holds_credential
from workbench.stages.handoff.vocabularies import TOKENIZER, VOCABULARIES, is_foreign_vocabulary

_TOKENIZER_FILES = (
    TOKENIZER,
    "tokenizer_config.json",
    "special_tokens_map.json",
    *VOCABULARIES,
    "normalizer.json",
    "tokenizer.model",
    "spiece.model",
    "spm.model",
    "sentencepiece.bpe.model",
    "source.spm",
    "target.spm",
    "chat_template.jinja",
    LIBRARY_CONFIG,
    *TRANSFORMER_CONFIGS,
)
_PREPROCESSING_FILES = ("preprocessor_config.json", "processor_config.json")
_MODEL_FILES = ("config.json", "generation_config.json")
SIDECARS = (*_TOKENIZER_FILES, *_PREPROCESSING_FILES, *_MODEL_FILES, LABELS)

_GENERATION_KEYS = (
    r"((forced_)?[be]os|pad|unk|sep|cls|mask|decoder_start|no_timestamps|prev_sot|image|video|audio)_token_id|"
    r"forced_decoder_ids|(begin_)?suppress_tokens|bad_words_ids|(lang|task)_to_id|is_multilingual|"
    r"do_sample|num_beams|(min|max)_length|max_new_tokens|temperature|top_[kp]|repetition_penalty|no_repeat_ngram_size|"
    r"return_timestamps"
)
_SIZE_KEYS = (
    r"model_type|architectures?|id2label|label2id|label_names|problem_type|pretrained_cfg|(text|vision)_config|"
    r"(vocab|hidden|intermediate|image|patch|sample)_size|d_model|head_dim|n_(positions|embd|head|layer|ctx)|"
    r"num_(\w+_(layers|heads)|labels|classes|channels|features|mel_bins|frames)|max_\w*position\w+|is_encoder_decoder"
)
_PREPROCESSING_KEYS = (
    r"do_(resize|rescale|normalize|center_crop|pad|convert_rgb|flip_channel_order|reduce_labels)|"
    r"image_(mean|std)|(crop_)?size|crop_pct|resample|rescale_factor|sampling_rate|feature_size|n_fft|"
    r"(max|pad)_size|size_divisor|keep_aspect_ratio|ensure_multiple_of|include_top|rescale(_offset)?|use_square_size|"
    r"default_to_square|pad_and_return_pixel_mask|(image|audio)_processor|feature_extractor|data_config|pretrained_cfg|"
    r"(hop|chunk)_length|n_samples|nb_max_frames|padding_(side|value)|return_attention_mask|num_mel_bins|mean|std|dither"
)
_PROCESSOR_CLASSES = ("processor_class", "image_processor_type", "feature_extractor_type", "feature_extraction")

# For each config: the keys of which any shows that an exporter wrote the file, and the keys that describe a model.
_CONFIGS = {
    "config.json": (
        ("transformers_version", "architectures", "_diffusers_version"),
        f"{_SIZE_KEYS}|{_GENERATION_KEYS}",
    ),
    "generation_config.json": (("transformers_version", "_from_model_config"), f"{_GENERATION_KEYS}|language|task"),
    "preprocessor_config.json": (_PROCESSOR_CLASSES, _PREPROCESSING_KEYS),
    "processor_config.json": (_PROCESSOR_CLASSES, f"{_PREPROCESSING_KEYS}|processor"),
    "audio_processor_config.json": (_PROCESSOR_CLASSES, _PREPROCESSING_KEYS),
    "video_preprocessor_config.json": ((*_PROCESSOR_CLASSES, "video_processor_type"), _PREPROCESSING_KEYS),
    "chat_template.json": ((), "chat_template"),
    "special_tokens_map.json": ((), r"\w+_tokens?"),
    "tokenizer_config.json": ((), ".*"),
    "tokenizer_module.json": ((), ".*"),
    "normalizer.json": ((), ".*"),
    **dict.fromkeys((LIBRARY_CONFIG, *TRANSFORMER_CONFIGS), ((), ".*")),
}
_NAMES_SHOWN = 8


def sidecar_files(folder: Path | None, *, tokenizer: bool = True, preprocessing: bool = True) -> dict[str, Path]:
    """By their names in the output. A model that can have no use for a kind of file leaves it out."""
    names: list[str] = []
    if tokenizer:
        names += _TOKENIZER_FILES
    if preprocessing:
        names += _PREPROCESSING_FILES
    found = {name: find_config(folder, name) for name in (*names, *_MODEL_FILES)}
    return {name: path for name, path in found.items() if path and path.is_file()}


def copy_sidecars(context: Context, files: Mapping[str, Path], folder: Path, samples: StrPath | None) -> list[str]:
    """Those that are the model's. Returns the names that were written; notes name the rest."""
    foreign = context.compute(
        lambda: [name for name, path in files.items() if is_sample(path, samples) or is_foreign_vocabulary(path)]
    )
    note_left_out(context, foreign)
    return copy_filtered(context, {name: path for name, path in files.items() if name not in foreign}, folder)


def copy_filtered(context: Context, files: Mapping[str, Path], folder: Path) -> list[str]:
    """Of a config, only the model's keys. Returns the names that were written; notes name the rest."""
    written, foreign = [], []
    for name, path in files.items():
        if _copy(context, path, folder / name):
            written.append(name)
        else:
            foreign.append(name)
    note_left_out(context, foreign)
    return written


def note_left_out(context: Context, names: Sequence[str], place: str = "the output") -> None:
    if not names:
        return
    listed = ", ".join(names[:_NAMES_SHOWN]).encode(errors="replace").decode()  # a file's name can hold any bytes
    if len(names) > _NAMES_SHOWN:
        listed += f" and {len(names) - _NAMES_SHOWN:,} more"
    with context.privately():
        context.note(f"Left out of {place}, as no part of the model: {listed}.")


def holds_other_settings(path: Path) -> bool:
    """Whether a file with the name of a model's config or vocabulary holds anything else."""
    if not path.is_file():
        return False
    if path.name.lower() not in _CONFIGS:
        return is_foreign_vocabulary(path)
    config = _read(path)
    return config is None or _models_part(path.name.lower(), config) != config


def _copy(context: Context, path: Path, destination: Path) -> bool:
    if destination.name.lower() not in _CONFIGS:
        context.copy(path, destination)
        return True
    config = _read(path)
    if config is None:
        return False
    own = _models_part(destination.name.lower(), config)
    if own == config:
        context.copy(path, destination)
        return True
    if own:
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.write_bytes(json.dumps(own, indent=2).encode() + b"\n")
        note_left_out(context, [key for key in config if key not in own], f"the copy of {destination.name}")
    return bool(own)


def _read(path: Path) -> dict[str, Any] | None:
    """None if it is no JSON object."""
    try:
        config = json.loads(read_small(path))
    except (WorkbenchError, ValueError, RecursionError):
        return None
    return config if isinstance(config, dict) else None


def _models_part(name: str, config: dict[str, Any]) -> dict[str, Any]:
    """An exporter's keys cannot all be known, so its file keeps all but credentials."""
    marks, known = _CONFIGS[name]
    is_exported = any(mark in config for mark in marks)
    return {
        key: value
        for key, value in config.items()
        if (is_exported or re.fullmatch(known, key) or _is_refused(name, key, value))
        and not holds_credential(key, value)
    }


def _is_refused(name: str, key: str, value: object) -> bool:
    """Without such a setting, the copy would prepare pictures that the original does not."""
    return name in _PREPROCESSING_FILES and isinstance(value, int) and is_refused(key, family="")
