"""What describes a result, as plain values. The window, the HTML report and the terminal all draw them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from workbench.records.request.remedy import Remedy
from workbench.records.request.request import OPTIONS
from workbench.samples.marked_text import MarkedText

Tone = Literal["good", "warning", "error", ""]
"""Good means checked and right. What was not checked has no tone."""


@dataclass(frozen=True)
class Figure:
    id: Literal["placement", "accuracy", "latency", "size"]
    title: str
    value: str
    detail: str
    tone: Tone = ""
    is_known: bool = True
    """If not, `value` is a dash and `detail` says why."""


@dataclass(frozen=True)
class Headline:
    title: str
    detail: str
    tone: Tone


@dataclass(frozen=True)
class Attention:
    title: str
    text: str
    tone: Tone = "warning"
    remedy: Remedy | None = None
    node: str | None = None
    """The user's node to open in the graph."""
    advice: str = ""
    """What to do, where there is no remedy to apply."""
    operators: str = ""
    nodes: Sequence[str] = ()
    asks_for_samples: bool = False
    """If so, `advice` says it, and a remedy is a further thing to do."""
    asks_for_float_export: bool = False

    @property
    def written_advice(self) -> str:
        """For a view that has no buttons. Each thing to do has a line."""
        if self.asks_for_samples:
            samples = OPTIONS["samples"]
            lines = [f"{self.advice} On the command line: {samples.flag} {samples.metavar}"]
            if self.remedy:
                lines.append(self.remedy.on_the_command_line())
            return "\n".join(lines)
        if self.remedy and not self.advice:
            return self.remedy.on_the_command_line()
        return self.advice


@dataclass(frozen=True)
class Exhibit:
    """Both models' answers to one sample."""

    picture: bytes | None = None
    """A JPEG file."""
    texts: Sequence[MarkedText] = ()


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Collection[int] = ()
    """The columns that are aligned right."""
    pictures: Sequence[str | None] = ()
    """For each row, a file that the window shows beside it if it is a picture."""
    exhibits: Sequence[Exhibit] = ()
    """For each row, or none. The window shows the chosen row's, and the HTML report each below its row."""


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
    """`lead` is drawn first, and the other parts in the order of these fields."""

    id: str
    title: str
    lines: Sequence[str] = ()
    table: Table | None = None
    bars: Sequence[Bar] = ()
    bars_title: str = ""
    code: str = ""
    programs: Sequence[str] = ()
    """Files of the output that the window shows beside `code`, and that the HTML report links to."""
    lead: str = ""
    """A sentence that sums it up. The terminal leaves it out below a verdict, which says the same."""
    in_terminal: bool = False
    """Whether a compile prints it."""
    is_folded: bool = False
    """Whether the window shows only its title at first."""

    @property
    def paragraphs(self) -> list[str]:
        return [self.lead, *self.lines] if self.lead else list(self.lines)
