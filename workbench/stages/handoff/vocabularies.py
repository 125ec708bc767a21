"""Tell a tokenizer's vocabulary files from a user's files of the same names."""

import codecs
import functools
from pathlib import Path

import msgspec

from workbench.base.input_log import Stamp, log_input, stamp
from workbench.graph.model.sidecar_configs import find_config

TOKENIZER = "tokenizer.json"
VOCABULARIES = ("vocab.txt", "vocab.json", "merges.txt", "added_tokens.json")

_LEAST_SHARE_KNOWN = 0.9


class _Model(msgspec.Struct):
    vocab: dict[str, int] | list[tuple[str, float]]


class _AddedToken(msgspec.Struct):
    content: str


class _Tokenizer(msgspec.Struct):
    model: _Model
    added_tokens: list[_AddedToken] = []


def is_foreign_vocabulary(path: Path) -> bool:
    """Whether a file with a vocabulary's name is none, or is not that of the tokenizer.json beside it."""
    name = path.name.lower()
    if name not in VOCABULARIES:
        return False
    log_input(path, copied=True)
    try:
        entries = _entries(path)
    except (OSError, ValueError, msgspec.DecodeError):
        return True
    tokenizer = find_config(path.parent, TOKENIZER)
    tokens = _tokens(tokenizer, stamp(tokenizer)) if tokenizer else None
    if not tokens:
        return False
    known = len(entries & tokens)
    if name.startswith("vocab") and 2 * known < len(tokens):  # any list of common words is a part of a vocabulary
        return True
    return known < _LEAST_SHARE_KNOWN * len(entries)


def _entries(path: Path) -> set[str]:
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix.lower() == ".json":
        # A multilingual model has a vocabulary for each language.
        return set(msgspec.json.decode(text, type=dict[str, int | dict[str, int]]))
    lines = [line for line in text.split("\n") if line]
    if path.name.lower() == "merges.txt":
        return {line.replace(" ", "") for line in lines if not line.startswith("#version")}
    return {line.partition(" ")[0] for line in lines}  # an id may follow the token


@functools.lru_cache(maxsize=1)
def _tokens(path: Path, state: Stamp) -> frozenset[str]:
    """Empty if the tokenizer cannot be read. `state` is for the cache."""
    try:
        tokenizer = msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8), type=_Tokenizer)
    except (OSError, ValueError, msgspec.DecodeError):
        return frozenset()
    return frozenset([*dict(tokenizer.model.vocab), *(token.content for token in tokenizer.added_tokens)])
