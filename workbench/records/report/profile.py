"""Where a result's time goes, in words and bars."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from workbench.records.report.latency import Estimate, Layer
from workbench.records.report.sections import Bar, Section, Table
from workbench.records.report.wording import format_ms

HOTTEST = 4

_NUMBER = re.compile(r"(?<=[./])\d+(?=[./])")
_BARS, _OPERATORS = 10, 5
_LEAST_UNNAMED = 0.02


def by_place(layers: Sequence[Layer]) -> list[list[Layer]]:
    """Repeated layers together, the costliest first. Their names differ only in a number between dots or slashes."""
    places: defaultdict[tuple[str, str], list[Layer]] = defaultdict(list)
    for layer in layers:
        places[_NUMBER.sub("*", layer.node), layer.op].append(layer)
    return sorted(places.values(), key=share_of, reverse=True)


def place_name(layers: Sequence[Layer]) -> str:
    return layers[0].node if len(layers) == 1 else f"{_NUMBER.sub('*', layers[0].node)} × {len(layers)}"


def share_of(layers: Sequence[Layer]) -> float:
    return sum(each.share for each in layers)


def time_text(estimate: Estimate, share: float) -> str:
    return f"{format_ms(estimate.latency_ms * share)}, {share:.0%}"


def heat_of_nodes(estimate: Estimate) -> dict[str, int]:
    """From 1 to 4. Each step down is a quarter of the time, so that repeated layers still differ."""
    most = max((layer.share for layer in estimate.layers), default=0)
    timed = (layer for layer in estimate.layers if layer.share)
    return {layer.node: max(HOTTEST - round(math.log(most / layer.share, 4)), 1) for layer in timed}


def time_by_place(estimate: Estimate) -> dict[str, float]:
    """In milliseconds."""
    times: defaultdict[str, float] = defaultdict(float)
    for layer in estimate.layers:
        times[_NUMBER.sub("*", layer.node)] += estimate.latency_ms * layer.share
    return times


def profile_sections(estimate: Estimate) -> Iterator[Section]:
    for number, each in enumerate(each for each in (estimate, *estimate.others) if each.layers):
        yield _section(each, f"profile-{number}" if number else "profile")


def _section(estimate: Estimate, section_id: str) -> Section:
    lines = ["Simulated by the compiler, and not measured on a device. Fused nodes stand under one name."]
    unnamed = 1 - share_of(estimate.layers)
    if unnamed >= _LEAST_UNNAMED:
        lines.append(f"The compiler's schedule ties {unnamed:.0%} of the time to none of your nodes.")
    operators: defaultdict[str, list[Layer]] = defaultdict(list)
    for layer in estimate.layers:
        operators[layer.op].append(layer)
    rows = [
        (each[0].op, f"{len(each):,}", format_ms(estimate.latency_ms * share_of(each)), f"{share_of(each):.0%}")
        for each in sorted(operators.values(), key=share_of, reverse=True)[:_OPERATORS]
    ]
    bars = [
        Bar(place_name(each), share_of(each), time_text(estimate, share_of(each)), each[0].node)
        for each in by_place(estimate.layers)[:_BARS]
    ]
    title = f"Where the time goes for {estimate.label}" if estimate.label else "Where the time goes"
    table = Table(("Operator", "Nodes", "Time", "Share"), rows, {1, 2, 3})
    return Section(section_id, title, lines, table, bars, "The costliest nodes, with repeated layers summed")
