"""Choose the token that pads a window. The runtime ends a prompt at the first one, so no prompt may hold it."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from workbench.genai.config.config_text import ConfigText
from workbench.plans.chat.loading import chat_template, tokenizer_settings, whole_number

# The byte 0xFF, which UTF-8 never holds, as byte-fallback and byte-level vocabularies spell it.
_BYTE_FALLBACK_FF, _BYTE_LEVEL_FF = "<0xFF>", "ÿ"


class Padding(NamedTuple):
    token: int
    description: str


class _Added(Struct):
    id: int
    content: str
    special: bool = False


class _Vocabulary(Struct):
    vocab: dict[str, int] | list[tuple[str, float]] = {}


class _Tokenizer(Struct):
    added_tokens: list[_Added] = []
    model: _Vocabulary = field(default_factory=_Vocabulary)
    decoder: Any = None


def choose_padding(folder: Path, config: ConfigText) -> Padding:
    size = whole_number(config, "vocab_size")
    taken = _named_tokens(config)
    tokenizer = _Tokenizer()
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):  # the runtime's own message is the better one
        tokenizer = msgspec.json.decode((folder / "tokenizer.json").read_text("utf-8-sig"), type=_Tokenizer)
    vocab = tokenizer.model.vocab
    ids = vocab if isinstance(vocab, dict) else {piece: index for index, (piece, _) in enumerate(vocab)}
    in_use = chat_template(folder) + str(
        [text for key, text in tokenizer_settings(folder).items() if key.endswith("_token")]
    )
    # A special token comes first because it decodes to nothing, and the padding shows in the runtime's sequence.
    candidates = [
        Padding(token.id, f"{token.content}, which the chat template does not use")
        for token in sorted(tokenizer.added_tokens, key=lambda token: (not _is_spare(token.content), -token.id))
        if token.special and len(token.content) > 3 and token.content not in in_use
    ]
    last = max([*ids.values(), *(token.id for token in tokenizer.added_tokens)], default=size)
    candidates.append(Padding(last + 1, "an id that the tokenizer does not have"))
    never_in_text = _BYTE_LEVEL_FF if "ByteLevel" in str(tokenizer.decoder) else _BYTE_FALLBACK_FF
    candidates.append(Padding(ids.get(never_in_text, size), "a byte that no text holds"))
    candidates += [Padding(token, "one of the vocabulary's last") for token in range(size - len(taken) - 1, size)[::-1]]
    return next((each for each in candidates if 0 <= each.token < size and each.token not in taken), candidates[-1])


def _is_spare(content: str) -> bool:
    return any(word in content.lower() for word in ("unused", "reserved", "placeholder", "dummy", "pad"))


def _named_tokens(config: ConfigText) -> set[Any]:
    values = [value for key, value in config.get("model").items() if key.endswith("_token_id")]
    lists = [value if isinstance(value, list) else [value] for value in values]
    return {token for tokens in lists for token in tokens if isinstance(token, int | float)}
