"""Propose a value for a dimension, from its name and from the configs beside the model."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.graph.model.sentence_text import SentenceText, read_sentence_text
from workbench.graph.model.sidecar_configs import CONFIG_NAMES, lookup, read_config, read_processor

DEFAULT_TOKENS = 128
_MOST_TOKENS = 512
"""An NPU computes every padded position, and some embedders allow 32,768."""

_CONFIG, _GENAI, _PREPROCESSOR = CONFIG_NAMES
_SQUARE = [
    (_PREPROCESSOR, "crop_size"),
    (_PREPROCESSOR, "size", "shortest_edge"),
    (_PREPROCESSOR, "size"),
    (_CONFIG, "image_size"),
    (_CONFIG, "vision_config", "image_size"),
]
_CONFIG_KEYS: dict[str, list[tuple[str, ...]]] = {
    "height": [(_PREPROCESSOR, "crop_size", "height"), (_PREPROCESSOR, "size", "height"), *_SQUARE],
    "width": [(_PREPROCESSOR, "crop_size", "width"), (_PREPROCESSOR, "size", "width"), *_SQUARE],
    "channels": [(_CONFIG, "num_channels"), (_CONFIG, "vision_config", "num_channels")],
    "feature_size": [(_PREPROCESSOR, "feature_size"), (_CONFIG, "num_mel_bins")],
    "nb_max_frames": [(_PREPROCESSOR, "nb_max_frames")],
    "kv_cache_dim|head_size|head_dim": [(_GENAI, "model", "decoder", "head_size"), (_CONFIG, "head_dim")],
}
_POSITION_LIMITS = [
    (_CONFIG, "max_position_embeddings"),
    (_CONFIG, "n_positions"),
    (_CONFIG, "max_target_positions"),
    (_GENAI, "model", "context_length"),
]


class Proposals:
    def __init__(self, folder: Path | None, metadata: Mapping[str, str], *, has_past: bool) -> None:
        self._folder, self._metadata, self._has_past = folder, metadata, has_past
        self._configs = {}
        self._file_names = {name: name for name in CONFIG_NAMES}
        self._unreadable = ""
        for name in CONFIG_NAMES:
            try:
                self._configs[name] = self._processor() if name == _PREPROCESSOR else read_config(folder, name)
            except WorkbenchError as error:  # the model may need nothing from it
                self._unreadable = error.message

    def propose(self, name: str, *, is_first_axis: bool, is_inner_axis: bool = False) -> tuple[int | None, str]:
        """A value and what it is based on; or None and, if a config cannot be read, why."""
        name = name.lower()
        if "batch" in name or (is_first_axis and re.fullmatch(r"n|b|bs|none|unk__\d+|s\d+|.*_dim0", name)):
            return 1, "one item at a time"
        if is_first_axis and re.fullmatch(r"(num|n)_(images|audios|videos|clips)", name):
            return 1, "one at a time"
        side = re.search("(^|_)(height|width)$", name)
        if side:
            size, basis = self._picture_size()
            if size:
                return size[0 if side[2] == "height" else 1], basis
        for pattern, places in _CONFIG_KEYS.items():
            if re.search(f"(^|_)({pattern})$", name):
                otherwise = (3, "a colour image") if pattern == "channels" else (None, self._unreadable)
                return next(self._numbers(places), otherwise)
        if name.startswith("encoder_sequence_length"):
            for positions, basis in self._numbers([(_CONFIG, "max_source_positions")]):
                # Whisper's encoder halves its frames, which are the last axis. Its results have features after them.
                return (positions if is_inner_axis or name.endswith("_out") else 2 * positions), basis
        if (
            re.search(r"seq|samples|^(max_)?len(gth)?$", name)
            and lookup(self._configs, _PREPROCESSOR, "feature_size") == 1
        ):
            for rate, basis in self._numbers([(_PREPROCESSOR, "sampling_rate")]):
                return rate, f"a second of audio, {basis}"
        if re.search(r"seq|token|^(max_)?len(gth)?$", name):
            text = self._sentence_text()
            if text.longest and not self._has_past:
                if text.longest > _MOST_TOKENS:
                    return _MOST_TOKENS, f"of the {text.longest:,} that {text.longest_from} allows"
                return text.longest, f"from {text.longest_from}"
            for positions, basis in self._numbers(_POSITION_LIMITS):
                share = positions // 2 if self._has_past else positions
                if share < DEFAULT_TOKENS:
                    return max(share, 1), basis
            return DEFAULT_TOKENS, "a usual number of tokens"
        return None, ""

    def _sentence_text(self) -> SentenceText:
        try:
            return read_sentence_text(self._folder) or SentenceText()
        except WorkbenchError:  # reading text says what is wrong with the config
            return SentenceText()

    def _processor(self) -> dict[str, object]:
        (audio_file, audio), (image_file, image) = (read_processor(self._folder, part) for part in ("audio", "image"))
        self._file_names[_PREPROCESSOR] = image_file or audio_file
        return audio | image

    def _picture_size(self) -> tuple[tuple[int, ...], str]:
        """Empty for a processor that is not reproduced, whose keys may still tell a size."""
        from workbench.graph.model.pictures.reading import read_preprocessor

        try:
            config = read_preprocessor(self._folder, self._metadata)
        except WorkbenchError:
            return (), ""
        basis = f"from {config.source[:1].lower()}{config.source[1:]}"
        if config.framing.rule == "bounded" and not config.framing.height:
            basis += ", for a 4:3 photo"
        return config.usual_size, basis

    def _numbers(self, places: list[tuple[str, ...]]) -> Iterator[tuple[int, str]]:
        for place in places:
            value = lookup(self._configs, *place)
            if type(value) is int and value > 0:
                yield value, f"from {self._file_names[place[0]]}"
