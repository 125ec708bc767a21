"""Text as token ids, through a Hugging Face `tokenizer.json`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import CompiledTokenizer, Padding, Tokenizer, Truncation

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import shown
from workbench.base.input_log import log_input
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.sidecar_configs import find_config, read_config
from workbench.samples.interface import ModelInterface
from workbench.samples.sample import Array, Sample, as_batch, fixed_size

TOKENIZER = "tokenizer.json"

_ROLES = {"mask": "mask", "type": "types", "segment": "types", "position": "positions"}
_NO_LIMIT_FROM = 10**6  # transformers writes 1e30 for a model without one
_TRAINED_ON_PADDING = ("siglip",)
"""These have no mask, and read their answer at the last position of the padded text."""


def load_tokenizer(folder: Path | None) -> CompiledTokenizer:
    """The tokenizer beside a model, without the padding and truncation that its file may ask for."""
    return _load(_require(find_config(folder, TOKENIZER)))[0]


def find_tokenizer(interface: ModelInterface) -> CompiledTokenizer | None:
    path = interface.find_preprocessor(TOKENIZER)
    return _load(path)[0] if path else None


def takes_text(interface: ModelInterface) -> bool:
    return bool(text_roles(interface.inputs))


def text_roles(inputs: Sequence[TensorInfo]) -> dict[str, str]:
    """What each input takes, such as "ids" or "mask". Empty if text cannot fill them."""
    roles = {info.name: _role(info) or "" for info in inputs}
    return roles if list(roles.values()).count("ids") == 1 and all(roles.values()) else {}


class TextEncoder:
    def __init__(self, interface: ModelInterface) -> None:
        if not takes_text(interface):
            raise interface.unsuited("Text")
        interface.require_memory()
        path = _require(interface.find_preprocessor(TOKENIZER))
        self._inputs = interface.inputs
        self.roles = {info.name: _role(info) for info in interface.inputs}
        self._tokenizer, own_padding = _load(path)
        config = read_config(path.parent, "tokenizer_config.json")
        self.length = fixed_size(next(info for info in self._inputs if _role(info) == "ids"), -1)
        longest = config.get("model_max_length")
        if type(longest) is not int or not 0 < longest < _NO_LIMIT_FROM:
            longest = None
        self.longest = self.length or longest
        model_type = str(read_config(interface.folder, "config.json").get("model_type"))
        self.is_trained_on_padding = model_type.startswith(_TRAINED_ON_PADDING)
        self.padding = Padding(
            "left" if config.get("padding_side") == "left" else "right",
            pad_id=self._pad_id(config, own_padding),
            length=self.length,
        )

    def encode(self, name: str, texts: tuple[str, ...]) -> Sample:
        """Two texts become one pair, as a reranker takes them."""
        given = texts if len(texts) == 2 else texts[0]
        length = len(self._tokenizer.encode(given))
        try:
            cut = Truncation(self.longest) if self.longest else None
            encoding = self._tokenizer.encode(given, padding=self.padding, truncation=cut)
        except ValueError as error:
            raise self._too_short() from error
        if self.length not in (None, len(encoding)):
            raise self._too_short()
        mask = np.array(encoding.attention_mask)
        arrays: dict[str | None, Array] = {
            "ids": np.array(encoding.ids),
            "mask": mask,
            "types": np.array(encoding.type_ids),
            "positions": (mask.cumsum() - 1) * mask,
        }
        feeds = {
            info.name: _empty(info) if _role(info) == "past" else as_batch(arrays[_role(info)], info)
            for info in self._inputs
        }
        real = None if mask.all() or self.is_trained_on_padding else mask != 0
        return Sample(name, feeds, "\n".join(texts), length=length, was_cut=length > len(encoding), real_tokens=real)

    def _too_short(self) -> WorkbenchError:
        return WorkbenchError(
            f"A length of {self.longest} leaves no room for text beside the tokenizer's special tokens.",
            "Set a greater length with --dim.",
        )

    def _pad_id(self, config: dict[str, Any], own: Padding | None) -> int:
        for key in ("pad_token", "eos_token"):
            token = config.get(key)
            if isinstance(token, dict):
                token = token.get("content")
            found = self._tokenizer.token_to_id(token) if isinstance(token, str) else None
            if found is not None:
                return found
        return own.pad_id if own else 0


def _role(info: TensorInfo) -> str | None:
    if info.shape and len(info.shape) > 2:
        return "past" if 0 in info.shape else None
    if info.shape == ():
        return None
    for word, role in _ROLES.items():
        if word in info.name.lower():
            return role
    return "ids" if info.dtype in ("int32", "int64") else None


def _empty(info: TensorInfo) -> Array:
    return np.zeros([size if isinstance(size, int) else 1 for size in info.shape or ()], info.dtype)


def _require(path: Path | None) -> Path:
    if path is None:
        raise WorkbenchError(
            f"Text needs the model's {TOKENIZER}, and there is none beside it.",
            "Copy it there, or name it with --preprocessor.",
        )
    return path


def _load(path: Path) -> tuple[CompiledTokenizer, Padding | None]:
    log_input(path)
    try:
        tokenizer = Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
        padding = tokenizer.padding
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile(), padding
    except OSError as error:
        raise file_error(error, f"read {shown(path)}") from error
    except ValueError as error:
        raise WorkbenchError(
            f"{path.name} is not a tokenizer that can be used: {error}.",
            f"Download the model's {TOKENIZER} again, or name another with --preprocessor.",
        ) from error
