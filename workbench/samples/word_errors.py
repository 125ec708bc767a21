"""The fewest substitutions, deletions and insertions of words that turn one text into another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.base.wording import counted, share_text
from workbench.samples.marked_text import Mark
from workbench.samples.sample import Array

_WORD = re.compile(r"\S+")


@dataclass(frozen=True)
class WordErrors:
    errors: int = 0
    words: int = 0
    """In the reference."""

    def __add__(self, other: "WordErrors") -> "WordErrors":
        return WordErrors(self.errors + other.errors, self.words + other.words)

    def __str__(self) -> str:
        if self.rate is None:
            return "Neither model hears a word"
        return (
            f"Word error rate {share_text(self.rate)}: {counted(self.errors, 'error')} in {counted(self.words, 'word')}"
        )

    @property
    def rate(self) -> float | None:
        """None if neither side has a word. Against silence, each word that is made up counts as 1."""
        return self.errors / max(self.words, 1) if self.words or self.errors else None


def word_errors(reference: str, hypothesis: str) -> WordErrors:
    words = reference.split()
    return WordErrors(int(_distances(words, hypothesis.split())[-1, -1]), len(words))


def differing_words(reference: str, hypothesis: str) -> tuple[tuple[Mark, ...], tuple[Mark, ...]]:
    """For each text, the words that the other lacks."""
    first, second = (list(_WORD.finditer(text)) for text in (reference, hypothesis))
    table = _distances([word[0] for word in first], [word[0] for word in second])
    row, column = len(first), len(second)
    lost, new = [], []
    while row or column:
        is_equal = bool(row and column) and first[row - 1][0] == second[column - 1][0]
        is_diagonal = bool(row and column) and table[row, column] == table[row - 1, column - 1] + (not is_equal)
        is_deleted = not is_diagonal and row > 0 and table[row, column] == table[row - 1, column] + 1
        is_kept = is_diagonal and is_equal
        if is_diagonal or is_deleted:
            row -= 1
            if not is_kept:
                lost.append(Mark(*first[row].span(), differs=True))
        if not is_deleted:
            column -= 1
            if not is_kept:
                new.append(Mark(*second[column].span(), differs=True))
    return tuple(reversed(lost)), tuple(reversed(new))


def _distances(first: Sequence[str], second: Sequence[str]) -> Array:
    """Levenshtein's table. A running minimum does each row's insertions at once."""
    numbers = {word: at for at, word in enumerate(second)}
    others, steps = np.array([numbers[word] for word in second]), np.arange(len(second) + 1)
    table = np.empty((len(first) + 1, len(second) + 1), np.int32)
    table[0] = steps
    for at, word in enumerate(first, 1):
        above = table[at - 1]
        best = np.append(at, np.minimum(above[1:] + 1, above[:-1] + (others != numbers.get(word, -1))))
        table[at] = np.minimum.accumulate(best - steps) + steps
    return table
