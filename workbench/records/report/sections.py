"""The parts of a result's page, as plain values. The window and the HTML report both draw them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Collection[int] = ()
    """The columns that are aligned right."""
    pictures: Sequence[str | None] = ()
    """For each row, a file that the window shows beside it if it is a picture."""


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str
    """The value in words, shown at the bar's end."""
    node: str | None = None
    """The user's node that a click opens in the graph."""


@dataclass(frozen=True)
class Section:
    """Its parts are drawn in the order of these fields."""

    id: str
    title: str
    lines: Sequence[str] = ()
    table: Table | None = None
    bars: Sequence[Bar] = ()
    bars_title: str = ""
    code: str = ""
    programs: Sequence[str] = ()
    """Files of the output that the window shows beside `code`, and that the HTML report links to."""
