"""Text as token ids, through a Hugging Face `tokenizer.json`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tokenizers import CompiledTokenizer, Padding, Truncation

from workbench.base.errors import WorkbenchError
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.sentence_text import SentenceText, read_sentence_text, stated_limit
from workbench.graph.model.sidecar_configs import read_config
from workbench.graph.model.tokenizer import TOKENIZER, read_tokenizer, require_tokenizer
from workbench.samples.interface import ModelInterface
from workbench.samples.sample import Array, Sample, as_batch, fixed_size

_ROLES = {"mask": "mask", "type": "types", "segment": "types", "position": "positions"}
_TRAINED_ON_PADDING = ("siglip",)
"""These have no mask, and read their answer at the last position of the padded text."""


def find_tokenizer(interface: ModelInterface) -> CompiledTokenizer | None:
    path = interface.find_preprocessor(TOKENIZER)
    return read_tokenizer(path)[0] if path else None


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
        path = require_tokenizer(interface.find_preprocessor(TOKENIZER))
        self._inputs = interface.inputs
        self.roles = {info.name: _role(info) for info in interface.inputs}
        self._tokenizer, own_padding = read_tokenizer(path)
        config = read_config(path.parent, "tokenizer_config.json")
        self.length = fixed_size(next(info for info in self._inputs if _role(info) == "ids"), -1)
        self.settings = read_sentence_text(path.parent) or read_sentence_text(interface.folder) or SentenceText()
        self.prompt = _prompt(self.settings, interface)
        self._is_prompt_chosen = interface.prompt_name is not None
        if self.settings.longest:
            self.longest: int | None = min(self.settings.longest, self.length or self.settings.longest)
        else:
            self.longest = self.length or stated_limit(config, "model_max_length")
        model_type = str(read_config(interface.folder, "config.json").get("model_type"))
        self.is_trained_on_padding = model_type.startswith(_TRAINED_ON_PADDING)
        self.padding = Padding(
            "left" if config.get("padding_side") == "left" else "right",
            pad_id=self._pad_id(config, own_padding),
            length=self.length,
        )

    def encode(self, name: str, texts: tuple[str, ...]) -> Sample:
        """Two texts become one pair, as a reranker takes them."""
        prepared = (self.prompt + texts[0], *texts[1:])
        if self.settings.lower_case:
            prepared = tuple(text.lower() for text in prepared)
        given = prepared if len(prepared) == 2 else prepared[0]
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
        was_cut = length > int(mask.sum())
        return Sample(name, feeds, "\n".join(texts), length=length, was_cut=was_cut, real_tokens=real)

    def notes(self) -> list[str]:
        if self.prompt:
            return [f"The text follows the model's prompt {self.prompt!r}."]
        if self.settings.prompts and not self._is_prompt_chosen:
            names = ", ".join(self.settings.prompts)
            return [f"The text has no prompt. The model has {names}; choose one with --prompt-name NAME."]
        return []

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


def _prompt(settings: SentenceText, interface: ModelInterface) -> str:
    """Pooling that leaves a prompt out is built for that prompt's length, so it decides which one the text has."""
    skipped = interface.skipped_prompt
    prompt = settings.prompt(interface.prompt_name or skipped)
    if skipped is not None and prompt != settings.prompt(skipped):
        raise WorkbenchError(
            f"The model's pooling leaves the prompt out, and the steps are for the prompt {skipped}, "
            f"not {interface.prompt_name}.",
            f"Pool with the step pool, and choose {interface.prompt_name} with skip-prompt=NAME.",
        )
    return prompt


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
    return np.zeros([size if isinstance(size, int) else 1 for size in info.shape or ()], info.array_type)
