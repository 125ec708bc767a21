"""The base of the kinds whose answer is decoded from the outputs, then judged and shown as its users would."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np

from workbench.samples.answers import AnswerLine
from workbench.samples.clues import Clues
from workbench.samples.drawing import Panel
from workbench.samples.figures import Details, Measure
from workbench.samples.labels import Labels
from workbench.samples.marked_text import MarkedText
from workbench.samples.options import DecodedKind, OutputKind
from workbench.samples.sample import Array, Sample

Answer = TypeVar("Answer")
Outputs = Mapping[str, Array]

_LARGEST = 1e30


@dataclass(frozen=True)
class Finding:
    """How the result fared on one sample."""

    agreement: float | None
    """None if the sample proves nothing."""
    words: str
    is_changed: bool
    """Whether a user would see another answer."""


@dataclass(frozen=True)
class Side(Generic[Answer]):
    title: str
    answer: Answer
    labels: Labels


@dataclass(frozen=True)
class Display:
    kind: OutputKind
    lines: Sequence[list[AnswerLine]]
    """For each side."""
    texts: Sequence[MarkedText] = ()
    """For each side, or none."""
    pictures: Sequence[Panel] = ()


class Decoded(ABC, Generic[Answer]):
    """Follows a model's answer over many samples. Of a batch, it reads the first item."""

    name: ClassVar[DecodedKind]
    measure: ClassVar[Measure]
    needs: ClassVar[str]
    """The outputs that it can read, for a message."""
    limits_error: ClassVar[bool] = True
    """Whether a large squared error in its outputs falls short too."""

    def __init__(self, *outputs: str) -> None:
        self.outputs = outputs
        """Those that it reads. The first names its figure."""
        self.replaces = outputs
        """Those that it reads whole, and that so need no figure of their own."""
        self.unordered: tuple[str, ...] = ()
        """Those whose rows come in any order and number, and so cannot be compared value by value."""

    @classmethod
    @abstractmethod
    def recognise(cls, clues: Clues, is_asked: bool) -> Self | None:
        """`is_asked` says that the user named this kind, so that fitting shapes are enough."""

    @abstractmethod
    def decode(self, sample: Sample, outputs: Outputs) -> Answer: ...

    @abstractmethod
    def add(self, sample: Sample, before: Answer, after: Answer) -> Finding: ...

    @abstractmethod
    def agreement(self) -> float | None:
        """None if no sample has proved anything."""

    @abstractmethod
    def show(self, sample: Sample, sides: Sequence[Side[Answer]]) -> Display:
        """One side, or the original's and the result's with their differences marked."""

    def details(self) -> Details:
        return Details()


def finite(values: Array) -> Array:
    """As float32. The comparison counts NaN and infinity apart, so here they only must not spread."""
    numbers: Array = np.nan_to_num(values.astype(np.float32), posinf=_LARGEST, neginf=-_LARGEST)
    return numbers
