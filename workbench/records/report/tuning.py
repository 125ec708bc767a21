"""What tuning found, and the words for it."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from workbench.records.report.sections import Section
from workbench.records.report.wording import format_ms


class Tuning(Struct, frozen=True):
    before_ms: float
    after_ms: float
    applied: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()
    """The forms that had a place in the graph, and were no faster or were not tried."""
    pins: dict[str, str] = {}
    """What `pinned_forms` needs to repeat it with no search."""
    label: str = ""
    others: tuple["Tuning", ...] = ()
    """As for an estimate. `applied`, `rejected` and `pins` of the first cover them too."""


def joined_tuning(by_label: Mapping[str, Tuning]) -> Tuning | None:
    """The first leads."""
    if not by_label:
        return None
    first, *others = (replace(each, label=label) for label, each in by_label.items())
    if not others:
        return first
    return replace(
        first,
        applied=tuple(f"For {each.label}: {line}" for each in (first, *others) for line in each.applied),
        rejected=tuple(f"For {each.label}: {line}" for each in (first, *others) for line in each.rejected),
        pins={graph: forms for each in (first, *others) for graph, forms in each.pins.items()},
        others=tuple(others),
    )


def tuning_section(tuning: Tuning) -> Section:
    lines = [*map(_gain, (tuning, *tuning.others)), *tuning.applied, *tuning.rejected]
    return Section("tuning", "Tuning", lines, in_terminal=True)


def _gain(tuning: Tuning) -> str:
    subject = f" for {tuning.label}" if tuning.label else ""
    if tuning.after_ms >= tuning.before_ms:
        return f"Tuning did not make it faster{subject}."
    times = f"from {format_ms(tuning.before_ms)} to {format_ms(tuning.after_ms)}"
    return f"Tuning took the latency{subject} {times}, which is {tuning.before_ms / tuning.after_ms:.2f}× as fast."
