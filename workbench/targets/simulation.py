"""What a vendor's compiler can tell of a graph's speed without the device."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple


@dataclass(frozen=True)
class SimulatedPartition:
    microseconds: float
    low: float
    high: float
    memory_bytes: int | None = None
    spill_bytes: int | None = None
    is_complete: bool = True
    uncosted: tuple[str, ...] = ()
    shares: Mapping[str, float] = field(default_factory=dict)
    """Of its time, by the compiler's name for each node."""


class Simulator:
    stand_in: ClassVar[bool] = False
    """Whether it simulates another chip than the target's."""

    def why_not_here(self) -> str:
        """Empty where it works."""
        return ""

    def options(self, options: Mapping[str, str]) -> dict[str, str]:
        """From the options in effect, those of a compile that simulates."""
        raise NotImplementedError

    def read(self, profile: Path) -> list[SimulatedPartition]:
        """The schedules lie beside the profile, and their names begin as its own does."""
        raise NotImplementedError


class Span(NamedTuple):
    """One of the NPU's units works on a node."""

    node: str
    start: float
    length: float


def shares_of(spans: Iterable[Span]) -> dict[str, float]:
    """Units work side by side, so each instant is shared among those that are busy."""
    edges = sorted(
        (time, change, span.node)
        for span in spans
        if span.length > 0
        for time, change in ((span.start, 1), (span.start + span.length, -1))
    )
    busy: Counter[str] = Counter()
    times: defaultdict[str, float] = defaultdict(float)
    before = 0.0
    for time, change, node in edges:
        for each, units in busy.items():
            times[each] += (time - before) * units / busy.total()
        busy[node] += change
        busy, before = +busy, time
    total = sum(times.values())
    return {node: time / total for node, time in times.items()}
