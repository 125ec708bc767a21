"""How a result fared on the user's own samples, and the sections that show it."""

from pathlib import PureWindowsPath

from workbench.base.wording import counted
from workbench.records.report.sections import Bar, Exhibit, Section, Table
from workbench.records.report.wording import where_it_ran
from workbench.samples.figures import DECODED_MEASURES, Figures, Histogram
from workbench.samples.wording import figure_lines, histogram_title, outcome_line
from workbench.worker.messages.providers import RunsOn

_BARS = 10
_EDGES = {"cosine": (3, "f"), "difference": (3, "f"), "psnr": (1, "f")}
"""The fewest digits and the format of a bin's edges. Those of other figures are shares."""


class Evaluation(Figures, frozen=True, kw_only=True):
    ran_on: RunsOn
    path: str
    """Of the samples. Empty in a report that was passed on, and so is `worst` unless `shares_worst`."""
    available: int
    """How many there are. Fewer ran if a limit was reached or the user stopped."""
    seconds: float
    reference: str
    """The model that gave the expected answers."""
    notes: tuple[str, ...] = ()
    simulated: int = 0
    """How many of the samples the CPU simulated, since the emulator had no time for them."""
    variant: str = ""
    """Of a package for any PC: the one that ran."""
    shares_worst: bool = False
    """Whether the user asked for the worst samples in the output's own reports."""


def evaluation_section(found: Evaluation) -> Section:
    table = Table(
        ("Figure", "Value", "Meaning"), [(each.name, each.value, each.meaning) for each in figure_lines(found)]
    )
    bars = _bars(found.histogram) if found.histogram else []
    title = histogram_title(found.histogram) if found.histogram else ""
    heading = "On your samples" if found.path or found.kind != "text" else "On held-out prompts"
    return Section("evaluation", heading, found.notes, table, bars, bars_title=title, lead=_what_ran(found))


def _what_ran(found: Evaluation) -> str:
    samples = counted(found.available, "prompt" if found.kind == "text" else "sample")
    if found.samples < found.available:
        samples = f"{found.samples:,} of {samples}"
    if source := PureWindowsPath(found.path).name:
        samples += f" of {source}"
    original = f"{PureWindowsPath(found.reference).name} on the CPU"
    place = where_it_ran(found.ran_on, found.variant)
    if found.simulated == found.samples:
        return f"{samples} ran in the simulation, beside {original}."
    if not found.simulated:
        return f"{samples} ran {place}, beside {original}."
    where = f"{found.samples - found.simulated:,} {place}, and {found.simulated:,} in the simulation"
    return f"{samples} ran beside {original}: {where}."


def worst_section(found: Figures) -> Section | None:
    rows = [(each.sample, outcome_line(each)) for each in found.worst]
    is_drawn = any(each.picture or each.texts for each in found.worst)
    outcome = "Original → result" if any(each.expected for each in found.worst) else "Result"
    table = Table(
        ("Prompt" if found.kind == "text" else "Sample", outcome),
        rows,
        pictures=[each.file for each in found.worst],
        exhibits=[Exhibit(each.picture, each.texts) for each in found.worst] if is_drawn else (),
    )
    if not rows:
        return None
    if found.kind == "text":
        lead = "The reply is the original's. Where the result would choose another token, its choice stands beside it."
        return Section("worst", "The prompts that differ most", table=table, lead=lead)
    return Section("worst", "The worst samples", table=table)


def _bars(histogram: Histogram) -> list[Bar]:
    size = max(len(histogram.counts) // _BARS, 1)
    counts = [sum(histogram.counts[start : start + size]) for start in range(0, len(histogram.counts), size)]
    edges = [histogram.low + (histogram.high - histogram.low) * step / len(counts) for step in range(len(counts) + 1)]
    if histogram.of in DECODED_MEASURES and len(counts) == 1:
        return []  # the figure above says as much
    fewest, form = _EDGES.get(histogram.of, (0, "%"))
    written = ([f"{edge:.{digits}{form}}" for edge in edges] for digits in range(fewest, 10))
    texts = next((each for each in written if len(set(each)) == len(edges)), [f"{edge:.5f}" for edge in edges])
    return [Bar(f"{texts[at]} – {texts[at + 1]}", count, f"{count:,}") for at, count in enumerate(counts)]
