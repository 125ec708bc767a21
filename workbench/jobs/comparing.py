"""Set results side by side: the settings that differ, and their figures."""

from collections.abc import Sequence
from pathlib import PureWindowsPath

from msgspec import Struct

from workbench.jobs.outputs import settled_settings
from workbench.records.report.figures import LatencyKind, figures, measures
from workbench.records.report.latency import Estimate
from workbench.records.report.report import Report
from workbench.records.report.sections import Table
from workbench.records.report.verdict import SOURCE_CHANGED
from workbench.records.request.differences import differing, variant_titles


class Compared(Struct, frozen=True):
    """A figure that was not measured is None."""

    output: str | None
    title: str
    status: str
    target: str
    settings: dict[str, str]
    """Only those in which the results differ."""
    partitions: int
    npu_nodes: int
    cpu_nodes: int
    npu_share: float | None
    cosine: float | None
    top1_agreement: float | None
    latency_ms: float | None
    latency_kind: LatencyKind | None
    bytes: int | None
    estimate: Estimate | None
    changed_sources: list[str]


def compare_reports(reports: Sequence[Report]) -> list[Compared]:
    requests = list(map(settled_settings, reports))
    return [
        _compared(report, title, settings)
        for report, title, settings in zip(reports, variant_titles(requests), differing(requests), strict=True)
    ]


def comparison_table(reports: Sequence[Report], results: Sequence[Compared]) -> Table:
    """A column for each result, and a row for each setting and figure."""
    rows = [("Folder", *(_folder_name(report) for report in reports))]
    rows += [(label, *(each.settings[label] for each in results)) for label in results[0].settings]
    if any(each.status != "done" for each in results):
        rows.append(("Status", *(each.status for each in results)))
    if any(each.changed_sources for each in results):
        rows.append(("Source", *(SOURCE_CHANGED if each.changed_sources else "–" for each in results)))
    for row in zip(*map(figures, reports), strict=True):
        rows.append((row[0].title, *(figure.value for figure in row)))
        if row[0].title == "Accuracy":
            rows.append(("  measured as", *(figure.detail for figure in row)))
    rows.append(("Partitions", *(f"{each.partitions:,}" for each in results)))
    return Table(("", *map(letter, range(len(results)))), rows)


def letter(index: int) -> str:
    """A, B, ..., Z, AA."""
    return (letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _folder_name(report: Report) -> str:
    return PureWindowsPath(report.folder or "–").name


def _compared(report: Report, title: str, settings: dict[str, str]) -> Compared:
    found, placement = measures(report), report.placement
    return Compared(
        report.output or report.kept,
        title,
        report.status,
        report.target,
        settings,
        placement.partitions,
        placement.npu_nodes,
        placement.cpu_nodes,
        found.npu_share,
        found.cosine,
        found.top1_agreement,
        found.latency_ms,
        found.latency_kind,
        found.bytes,
        report.estimate,
        report.changed_sources,
    )
