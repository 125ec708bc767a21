"""The vocabulary of a CTC model, and its greedy decoding."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.graph.model.sidecar_configs import find_config, lookup, read_config
from workbench.samples.labels import read_lines

_BLANKS = ("<blk>", "<blank>", "<pad>", "[PAD]")
_SILENT = ("<s>", "</s>", *_BLANKS)
_NUMBERED = re.compile(r"(.*) (\d{1,7})")


@dataclass(frozen=True)
class Vocabulary:
    tokens: Mapping[int, str]
    """Empty if the model has none. Each id is then a word."""
    blank: int = 0
    space: str = "|"

    def text(self, best: Sequence[int]) -> str:
        """`best` holds each frame's token."""
        ids = [index for index, _ in itertools.groupby(best) if index != self.blank]
        tokens = [self.tokens.get(index, f" {index} ") for index in ids]
        text = "".join(" " if token == self.space else token for token in tokens if token not in _SILENT)
        return " ".join(text.replace("▁", " ").split())


def read_vocabulary(folder: Path | None) -> Vocabulary:
    """From vocab.json, as transformers writes it, or from lines of a token and its id, as NeMo's exports have."""
    settings = read_config(folder, "tokenizer_config.json")
    ids: dict[str, Any] = read_config(folder, "vocab.json")
    by_language = ids.get(str(settings.get("target_lang")))
    if isinstance(by_language, dict):
        ids = by_language
    ids = {token: index for token, index in ids.items() if isinstance(index, int)} or _numbered_lines(folder)
    blank = read_config(folder, "config.json").get("pad_token_id")
    if not isinstance(blank, int):
        named = (_token(settings, "pad_token"), *_BLANKS)
        blank = next((ids[token] for token in named if token in ids), 0)
    space = _token(settings, "word_delimiter_token") or Vocabulary.space
    return Vocabulary({index: token for token, index in ids.items()}, blank, space)


def _token(settings: Mapping[str, Any], key: str) -> str:
    token = lookup(settings, key, "content") or settings.get(key)
    return token if isinstance(token, str) else ""


def _numbered_lines(folder: Path | None) -> dict[str, int]:
    path = find_config(folder, "tokens.txt") or find_config(folder, "vocab.txt")
    lines = [_NUMBERED.fullmatch(line) for line in read_lines(path)] if path else []
    return {line[1]: int(line[2]) for line in lines if line} if all(lines) else {}
