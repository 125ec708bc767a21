"""Fallbacks by what caused them. One cause can strand dozens of operators."""

from collections import Counter

from workbench.records.report.report import Fallback, Placement


def by_cause(placement: Placement) -> list[list[Fallback]]:
    """Unplanned before planned, then the largest first."""
    causes: dict[tuple[str, str, bool], list[Fallback]] = {}
    for fallback in placement.fallbacks:
        causes.setdefault((fallback.reason, fallback.advice, fallback.planned), []).append(fallback)
    return sorted(causes.values(), key=lambda cause: (cause[0].planned, -len(cause)))


def operators_of(cause: list[Fallback]) -> str:
    """As in "69 Add, 61 Slice"."""
    return ", ".join(f"{count:,} {op}" for op, count in Counter(each.op for each in cause).most_common())
