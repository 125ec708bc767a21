"""Where each token of a sample lies in its text. The tokenizer gives no offsets, so its pieces are looked up."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tokenizers import CompiledTokenizer

from workbench.samples.interface import ModelInterface
from workbench.samples.sample import Array, Sample
from workbench.samples.text import find_tokenizer, text_roles

_UNKNOWN = re.compile(r"[\[<]unk[\]>]", re.IGNORECASE)
_SPECIAL = re.compile(r"\[(CLS|SEP|PAD)\]|</?(s|pad)>")
_JOINT = re.compile(r"^(##|▁|Ġ)|</w>$")

Place = tuple[int, int]


@dataclass(frozen=True)
class Word:
    tokens: range
    start: int
    end: int
    """In characters."""


@dataclass(frozen=True)
class PlacedText:
    text: str
    words: Sequence[Word]
    """Special tokens are in none."""
    is_real: Array
    """For each position of the input, whether it is no padding. Tokens are numbered without the padding."""

    def rows_of(self, output: Array) -> Array:
        """The first item's entry for each real token. The original may have run without the padding."""
        rows: Array = output[0]
        return rows[self.is_real] if len(rows) == len(self.is_real) else rows


class TokenPlacer:
    def __init__(self, interface: ModelInterface) -> None:
        self._interface = interface
        self._inputs = {role: name for name, role in text_roles(interface.inputs).items()}

    @cached_property
    def _tokenizer(self) -> CompiledTokenizer | None:
        return find_tokenizer(self._interface)

    @cached_property
    def _specials(self) -> set[int]:
        added = self._tokenizer.added_tokens.items() if self._tokenizer else ()
        return {index for index, token in added if token.special and not _UNKNOWN.fullmatch(token.content)}

    def place(self, sample: Sample) -> PlacedText:
        """Arrays come without a text, so theirs is decoded; without a tokenizer, the ids are its words."""
        ids = np.atleast_2d(sample.feeds[self._inputs["ids"]])[0]
        is_real = np.ones(len(ids), bool) if sample.real_tokens is None else sample.real_tokens
        if "mask" in self._inputs:
            is_real = np.atleast_2d(sample.feeds[self._inputs["mask"]])[0] != 0
        tokens = ids[is_real].tolist()
        pieces = [self._piece(token) for token in tokens]
        text = sample.text or self._decoded(tokens)
        return PlacedText(text, _words(text, _places(text, pieces)), is_real)

    def _decoded(self, tokens: list[int]) -> str:
        if self._tokenizer is None:
            return " ".join(map(str, tokens))
        return self._tokenizer.decode([token for token in tokens if token >= 0], skip_special_tokens=True)

    def _piece(self, token: int) -> str | None:
        """None for a special token, and empty for one that does not say what it stands for."""
        if self._tokenizer is None:
            return str(token)
        if token < 0 or token in self._specials:
            return None
        piece = self._tokenizer.decode([token], skip_special_tokens=False).strip()
        if _SPECIAL.fullmatch(piece):
            return None
        is_unknown = _UNKNOWN.fullmatch(piece) or "\N{REPLACEMENT CHARACTER}" in piece
        return "" if is_unknown else _folded(_JOINT.sub("", piece))


def _folded(text: str) -> str:
    """Without all that a tokenizer may change: case, accents and white space."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if unicodedata.category(each)[0] not in "MZC")


def _places(text: str, pieces: Sequence[str | None]) -> list[Place | None]:
    """Unknown tokens share the stretch between their neighbours."""
    parts = [_folded(character) for character in text]
    folded = "".join(parts)
    origins = [at for at, part in enumerate(parts) for _ in part]
    places: list[Place | None] = [None] * len(pieces)
    done, unknown, may_skip = 0, list[int](), True

    def settle(until: int) -> None:
        for each in unknown if until > done else ():
            places[each] = origins[done], origins[until - 1] + 1
        unknown.clear()

    for at, piece in enumerate(pieces):
        if piece is None:
            may_skip = True  # the first text of a pair may have been cut
            continue
        start = folded.find(piece, done) if piece else -1
        if start < 0 or (start > done and not (may_skip or unknown)):
            unknown.append(at)
            continue
        settle(start)
        done, may_skip = start + len(piece), False
        places[at] = origins[start], origins[done - 1] + 1
    settle(len(folded))
    return places


def _words(text: str, places: Sequence[Place | None]) -> list[Word]:
    words: list[Word] = []
    for at, place in enumerate(places):
        if place is None:
            continue
        start, end = place
        while end < len(text) and unicodedata.category(text[end])[0] == "M":
            end += 1
        last = words[-1] if words else None
        if last and last.tokens.stop == at and _continues(text, last.end, start):
            words[-1] = Word(range(last.tokens.start, at + 1), last.start, max(last.end, end))
        else:
            words.append(Word(range(at, at + 1), start, end))
    return words


def _continues(text: str, end: int, start: int) -> bool:
    """Chinese and Japanese have no spaces, so there each token is a word."""
    if start != end:
        return start < end
    pair = text[start - 1 : start + 1]
    return all(unicodedata.category(each)[0] in "LMN" and unicodedata.east_asian_width(each) != "W" for each in pair)
