"""A label for each token, judged by the entities that the labels form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from workbench.samples.answers import AnswerLine
from workbench.samples.clues import Clues, is_float, rank
from workbench.samples.figures import Details, Matches
from workbench.samples.interface import ModelInterface
from workbench.samples.kinds.decoded import Decoded, Display, Finding, Outputs, Side
from workbench.samples.marked_text import Mark, MarkedText
from workbench.samples.sample import Sample, fixed_size
from workbench.samples.token_places import TokenPlacer

_TAG = re.compile(r"([BIESLU])[-_](.+)", re.DOTALL)
_OUTSIDE = "O"


@dataclass(frozen=True)
class Entity:
    start: int
    end: int
    """In characters."""
    type: str


@dataclass(frozen=True)
class Tagged:
    text: str
    entities: Sequence[Entity]


class Tokens(Decoded[Tagged]):
    """A word has the label of its first token. Labels without B- and I- make an entity of each word."""

    name = "tokens"
    measure = "entities"
    needs = "text as its input, and a class or a score for each class for each token"

    def __init__(self, interface: ModelInterface, output: str) -> None:
        super().__init__(output)
        self._labels, self._placer = interface.labels, TokenPlacer(interface)
        self._types = list(dict.fromkeys(_parts(name)[1] for name in self._labels.in_order() if name != _OUTSIDE))
        self._matches = Matches()

    @classmethod
    def recognise(cls, clues: Clues, is_asked: bool) -> Self | None:
        if not clues.takes_text:
            return None
        names = clues.interface.labels.in_order()
        has_tags = 2 * sum(bool(_TAG.fullmatch(name)) for name in names) > len(names)
        if not (is_asked or has_tags or clues.is_built_for("ForTokenClassification")):
            return None
        for info in clues.outputs:
            meaning = clues.meanings[info.name]
            has_scores = is_float(info) and rank(info) == 3 and (is_asked or fixed_size(info, -1) == len(names))
            if has_scores or (meaning.kind == "labels" and rank(info) == 2 and not meaning.is_top_k):
                return cls(clues.interface, info.name)
        return None

    def decode(self, sample: Sample, outputs: Outputs) -> Tagged:
        placed = self._placer.place(sample)
        rows = placed.rows_of(outputs[self.outputs[0]])
        classes = (rows.argmax(axis=-1) if rows.ndim > 1 else rows).tolist()
        entities: list[Entity] = []
        open_type = None
        for word in (each for each in placed.words if each.tokens.start < len(classes)):
            prefix, kind = _parts(self._labels.name(classes[word.tokens.start]))
            if prefix in ("I", "E", "L") and kind == open_type:
                entities[-1] = Entity(entities[-1].start, word.end, kind)
            elif prefix or kind != _OUTSIDE:
                entities.append(Entity(word.start, word.end, kind))
            open_type = kind if prefix in ("B", "I") else None
        return Tagged(placed.text, entities)

    def add(self, sample: Sample, before: Tagged, after: Tagged) -> Finding:
        first, second = set(before.entities), set(after.entities)
        matches = Matches(len(first & second), len(first - second), len(second - first))
        self._matches += matches
        if matches.share is None:
            return Finding(None, "Neither model finds an entity", False)
        return Finding(matches.share, str(matches), first != second)

    def agreement(self) -> float | None:
        return self._matches.share

    def details(self) -> Details:
        return Details(matches=self._matches)

    def show(self, sample: Sample, sides: Sequence[Side[Tagged]]) -> Display:
        shared = set.intersection(*(set(side.answer.entities) for side in sides))
        lines, texts = [], []
        for side, remark in zip(sides, ("missed", "added"), strict=False):
            text, entities = side.answer.text, side.answer.entities
            marks = [Mark(e.start, e.end, e.type, e not in shared, self._series(e.type)) for e in entities]
            texts.append(MarkedText(side.title, text, tuple(marks)))
            lines.append(
                [AnswerLine(f"{text[m.start : m.end]}: {m.label}", remark=remark if m.differs else "") for m in marks]
            )
        return Display(self.name, lines, texts)

    def _series(self, kind: str) -> int:
        if kind not in self._types:
            self._types.append(kind)
        return self._types.index(kind)


def _parts(label: str) -> tuple[str, str]:
    """The prefix and the type, as B and PER."""
    tag = _TAG.fullmatch(label)
    return (tag[1], tag[2]) if tag else ("", label)
