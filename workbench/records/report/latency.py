"""How fast a result is, and the words for it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from workbench.base.files import format_bytes
from workbench.records.report.wording import first_names, format_ms


class Measured(Struct, frozen=True):
    load_ms: float
    median_ms: float
    p95_ms: float
    runs: int
    """0 for the times of an old report, which has only a median."""
    fastest_ms: float = 0


class Layer(Struct, frozen=True):
    node: str
    """The user's name for it."""
    op: str
    share: float
    """Of the whole time, from 0 to 1."""


class Estimate(Struct, frozen=True):
    """Of one run. If measured, the three times are the median, the least and the 95th percentile."""

    latency_ms: float
    low_ms: float
    high_ms: float
    lower_bound_only: bool = False
    method: Literal["simulated", "measured"] = "simulated"
    memory_bytes: int | None = None
    """Moved between the NPU and main memory."""
    spill_bytes: int | None = None
    """Intermediate results that did not fit the NPU's own memory."""
    uncosted: tuple[str, ...] = ()
    """The operators that the simulator has no cost for."""
    cpu_nodes: int = 0
    """Left out of a simulation."""
    device: Measured | None = None
    cpu: Measured | None = None
    label: str = ""
    """What is run, where the output holds several things to run."""
    others: tuple["Estimate", ...] = ()
    chip: str = ""
    """The one that was simulated. Empty for a stand-in."""
    layers: tuple[Layer, ...] = ()
    """The costliest first."""
    cures: tuple[str, ...] = ()
    """The forms that tuning would try on a large share of the time."""

    @property
    def span(self) -> str:
        """Empty where the compiler gives one figure."""
        return "" if self.low_ms == self.high_ms else f"{format_ms(self.low_ms)} to {format_ms(self.high_ms)}"


def in_sequence(parts: Sequence[Estimate]) -> Estimate:
    """For graphs that run one after another. A sum of percentiles errs on the slow side."""

    def total(field: str) -> int | None:
        values = [getattr(part, field) for part in parts]
        return None if None in values else sum(values)

    def measured(times: list[Measured | None]) -> Measured | None:
        known = [each for each in times if each]
        if len(known) < len(times):
            return None
        load, median, p95 = (sum(getattr(each, f) for each in known) for f in ("load_ms", "median_ms", "p95_ms"))
        return Measured(load, median, p95, min(each.runs for each in known))

    latency, low, high = (
        round(sum(getattr(each, f) for each in parts), 6) for f in ("latency_ms", "low_ms", "high_ms")
    )
    return Estimate(
        latency,
        low,
        high,
        any(part.lower_bound_only for part in parts),
        parts[0].method,
        total("memory_bytes"),
        total("spill_bytes"),
        tuple(dict.fromkeys(op for part in parts for op in part.uncosted)),
        sum(part.cpu_nodes for part in parts),
        measured([part.device for part in parts]),
        measured([part.cpu for part in parts]),
        chip=parts[0].chip,
        layers=_joined_layers(parts),
        cures=tuple(dict.fromkeys(cure for part in parts for cure in part.cures)),
    )


def _joined_layers(parts: Sequence[Estimate]) -> tuple[Layer, ...]:
    total = sum(part.latency_ms for part in parts)
    shares: defaultdict[tuple[str, str], float] = defaultdict(float)
    for part in parts:
        for layer in part.layers if total else ():
            shares[layer.node, layer.op] += layer.share * part.latency_ms / total
    ranked = sorted(shares.items(), key=lambda pair: (-pair[1], pair[0]))
    return tuple(Layer(node, op, round(share, 6)) for (node, op), share in ranked)


def latency_figure(estimate: Estimate) -> str:
    """For a table or a card, which says elsewhere whether it is an estimate."""
    time = format_ms(estimate.latency_ms)
    return f"over {time}" if estimate.lower_bound_only else time


def latency_sentence(estimate: Estimate) -> str:
    subject = f" for {estimate.label}" if estimate.label else ""
    if estimate.method == "measured":
        cpu = f" (CPU {format_ms(estimate.cpu.median_ms)})" if estimate.cpu else ""
        return f"Measured latency{subject}: {format_ms(estimate.latency_ms)}{cpu}."
    caveat = ", without the CPU nodes" if estimate.cpu_nodes else ""
    return f"Estimated latency{subject}: {latency_figure(estimate)}{caveat}."


def latency_details(estimate: Estimate) -> list[str]:
    """What lies behind the sentence."""
    lines = _measured(estimate) if estimate.method == "measured" else _simulated(estimate)
    return [*lines, *map(latency_sentence, estimate.others)]


def _measured(estimate: Estimate) -> list[str]:
    lines = []
    for subject, times in (("The result", estimate.device), ("On the CPU, the uncompiled model", estimate.cpu)):
        if times:
            line = f"{subject} loads in {format_ms(times.load_ms)} and runs in {format_ms(times.median_ms)}"
            if times.runs:
                line += f"; the 95th percentile of {times.runs:,} runs is {format_ms(times.p95_ms)}"
            lines.append(f"{line}.")
    return lines


def _simulated(estimate: Estimate) -> list[str]:
    span = f", {estimate.span}," if estimate.span else ""
    chip = f"the {estimate.chip}" if estimate.chip else "a stand-in chip"
    lines = [
        f"The latency is an estimate{span} from the compiler's simulation of {chip}. "
        "It leaves out nodes on the CPU and the cost of each call."
    ]
    if estimate.memory_bytes is not None:
        spill = f"{format_bytes(estimate.spill_bytes)} of intermediate results" if estimate.spill_bytes else "nothing"
        lines.append(f"A run moves {format_bytes(estimate.memory_bytes)} to and from main memory, and spills {spill}.")
    if estimate.lower_bound_only:
        named = first_names(estimate.uncosted) or "some operators"
        lines.append(f"It is only a lower bound: the simulator has no cost for {named}.")
    return lines
