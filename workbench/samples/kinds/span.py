"""The span of a text that answers a question, judged by whether it stays the same."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.samples.answers import AnswerLine
from workbench.samples.clues import Clues, is_float, is_named, rank
from workbench.samples.interface import ModelInterface
from workbench.samples.kinds.decoded import Decoded, Display, Finding, Outputs, Side, finite
from workbench.samples.marked_text import Mark, MarkedText
from workbench.samples.sample import Sample
from workbench.samples.statistics import softmax
from workbench.samples.token_places import PlacedText, TokenPlacer, Word

_MOST_TOKENS = 30
_SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class Excerpt:
    text: str
    place: tuple[int, int]
    """In characters."""
    probability: float

    @property
    def words(self) -> str:
        return self.text[slice(*self.place)]


class Span(Decoded[Excerpt]):
    name = "span"
    measure = "spans"
    needs = "text as its input, and two outputs that score each token as the start and as the end"

    def __init__(self, interface: ModelInterface, start: str, end: str) -> None:
        super().__init__(start, end)
        self._placer = TokenPlacer(interface)
        self._equal = self._count = 0

    @classmethod
    def recognise(cls, clues: Clues, is_asked: bool) -> Self | None:
        if not clues.takes_text:
            return None
        order = [info.name for info in clues.interface.outputs]
        fitting = sorted((e for e in clues.outputs if is_float(e) and rank(e) == 2), key=lambda e: order.index(e.name))
        starts, ends = ([each for each in fitting if is_named(each, word)] for word in ("start", r"(?<![a-z])end"))
        if starts and ends and starts[0] is not ends[0]:
            return cls(clues.interface, starts[0].name, ends[0].name)
        if len(fitting) == 2 and (is_asked or clues.is_built_for("ForQuestionAnswering")):
            return cls(clues.interface, fitting[0].name, fitting[1].name)
        return None

    def decode(self, sample: Sample, outputs: Outputs) -> Excerpt:
        placed = self._placer.place(sample)
        starts, ends = (finite(placed.rows_of(outputs[name])) for name in self.outputs)
        word_of = {at: word for word in _context(placed) for at in word.tokens if at < min(len(starts), len(ends))}
        if not word_of:
            return Excerpt(placed.text, (0, 0), 0)
        tokens = list(word_of)
        # The first token stands for no answer, and so has its share of the probability.
        first, last = (softmax(each[[0, *tokens]].astype(np.float64))[1:] for each in (starts, ends))
        spans = np.tril(np.triu(np.outer(first, last)), _MOST_TOKENS - 1)
        start, end = divmod(int(spans.argmax()), len(tokens))
        return Excerpt(placed.text, (word_of[tokens[start]].start, word_of[tokens[end]].end), float(spans.max()))

    def add(self, sample: Sample, before: Excerpt, after: Excerpt) -> Finding:
        self._count += 1
        if before.place != after.place:
            return Finding(0, f"{_short(before.words)} → {_short(after.words)}", True)
        self._equal += 1
        return Finding(1, f"The same answer: {_short(before.words)}", False)

    def agreement(self) -> float | None:
        return self._equal / self._count

    def show(self, sample: Sample, sides: Sequence[Side[Excerpt]]) -> Display:
        differs = len({side.answer.place for side in sides}) > 1
        return Display(
            self.name,
            [[AnswerLine(side.answer.words, side.answer.probability, is_probability=True)] for side in sides],
            [
                MarkedText(
                    side.title, side.answer.text, (Mark(*side.answer.place, f"{side.answer.probability:.0%}", differs),)
                )
                for side in sides
            ],
        )


def _context(placed: PlacedText) -> Sequence[Word]:
    """The second text of a pair, which follows a separator; or the only text."""
    pairs = enumerate(itertools.pairwise(placed.words), 1)
    gaps = [(at, left, right) for at, (left, right) in pairs if left.tokens.stop < right.tokens.start]
    at_line_ends = [at for at, left, right in gaps if "\n" in placed.text[left.end : right.start]]
    return placed.words[next(iter([*at_line_ends, *(at for at, *_ in gaps)]), 0) :]


def _short(words: str) -> str:
    return words if len(words) <= _SHOWN_CHARACTERS else words[: _SHOWN_CHARACTERS - 1] + "…"
