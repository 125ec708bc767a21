"""A text with marked stretches, as the window, the page and the terminal show it."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace


class Mark(Struct, frozen=True):
    start: int
    end: int
    """In characters."""
    label: str = ""
    differs: bool = False
    """Whether the other model's answer lacks it."""
    series: int = 0
    """Marks of one series have one colour."""


class MarkedText(Struct, frozen=True):
    title: str
    text: str
    marks: tuple[Mark, ...] = ()
    """In the order of the text."""

    def pieces(self) -> Iterator[tuple[str, Mark | None]]:
        done = 0
        for mark in self.marks:
            start = max(mark.start, done)
            if start > done:
                yield self.text[done:start], None
            if mark.end > start:
                yield self.text[start : mark.end], mark
            done = max(start, mark.end)
        if done < len(self.text):
            yield self.text[done:], None

    def excerpt(self, characters: int) -> "MarkedText":
        """Around the first difference, or else the first mark."""
        if len(self.text) <= characters:
            return self
        first = min(self.marks, key=lambda mark: not mark.differs, default=Mark(0, 0))
        start = max(0, min(first.start - characters // 4, len(self.text) - characters))
        end = start + characters
        head, tail = "…" if start else "", "…" if end < len(self.text) else ""
        shift = len(head) - start
        marks = tuple(
            replace(mark, start=max(mark.start, start) + shift, end=min(mark.end, end) + shift)
            for mark in self.marks
            if mark.end > start and mark.start < end
        )
        return MarkedText(self.title, head + self.text[start:end] + tail, marks)

    def __str__(self) -> str:
        """As in "[Berlin: LOC]", and with asterisks around a difference."""
        return "".join(_plain(text, mark) if mark else text for text, mark in self.pieces())


def _plain(text: str, mark: Mark) -> str:
    if mark.label:
        text = f"[{text}: {mark.label}]"
    return f"*{text}*" if mark.differs else text
