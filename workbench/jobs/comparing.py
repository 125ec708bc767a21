"""Set results side by side: the settings that differ, and their figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import PureWindowsPath

from msgspec import Struct

from workbench.jobs.outputs import settled_settings
from workbench.records.report.figures import LatencyKind, figures, measures
from workbench.records.report.latency import Estimate, latency_figure
from workbench.records.report.profile import time_by_place
from workbench.records.report.report import Report
from workbench.records.report.sections import Tone
from workbench.records.report.stored_request import is_chat
from workbench.records.report.verdict import SOURCE_CHANGED
from workbench.records.report.wording import NO_VALUE, format_ms
from workbench.records.request.differences import differing
from workbench.records.request.titles import variant_titles
from workbench.samples.wording import kl_text

_MOST_PLACES, _LEAST_CHANGE = 5, 0.02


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
    weakest: str | None = None
    """The output or part that agrees least, where there are several."""
    kl: float | None = None
    """This and the perplexity are a chat package's."""
    perplexity: float | None = None


@dataclass(frozen=True)
class Row:
    """A setting or a figure, with a cell for each result."""

    name: str
    cells: Sequence[str]
    tones: Sequence[Tone] = ()
    """Only a figure's row has them."""
    is_aside: bool = False


def compare_reports(reports: Sequence[Report], names: Sequence[str] = ()) -> list[Compared]:
    """`names` are those that the user gave the results, or empty."""
    requests, are_chat = list(map(settled_settings, reports)), any(map(is_chat, reports))
    titles = [name or title for name, title in zip_longest(names, variant_titles(requests, is_chat=are_chat))]
    return list(map(_compared, reports, titles, differing(requests, is_chat=are_chat)))


def comparison_rows(reports: Sequence[Report], results: Sequence[Compared]) -> list[Row]:
    """The first holds the results' letters."""
    rows = [
        Row("", [letter(index) for index in range(len(results))]),
        Row("Folder", [PureWindowsPath(report.folder or NO_VALUE).name for report in reports], is_aside=True),
    ]
    rows += [Row(label, [each.settings[label] for each in results]) for label in results[0].settings]
    if any(each.status != "done" for each in results):
        rows.append(Row("Status", [each.status for each in results]))
    if any(each.changed_sources for each in results):
        rows.append(Row("Source", [SOURCE_CHANGED if each.changed_sources else NO_VALUE for each in results]))
    for alike in zip(*map(figures, reports), strict=True):
        rows.append(Row(alike[0].title, [figure.value for figure in alike], [figure.tone for figure in alike]))
        if alike[0].id == "accuracy":
            rows.append(Row("  measured as", [figure.detail for figure in alike], is_aside=True))
            if any(each.weakest for each in results):
                rows.append(Row("  weakest", [each.weakest or NO_VALUE for each in results], is_aside=True))
            rows += _quality_rows(results)
        if alike[0].id == "latency":
            if any(figure.is_known for figure in alike):
                rows.append(Row("  found as", [figure.detail for figure in alike], is_aside=True))
            rows += _other_latencies(results)
    return [*rows, Row("Partitions", [f"{each.partitions:,}" for each in results]), *_changed_nodes(reports)]


def _quality_rows(results: Sequence[Compared]) -> list[Row]:
    if all(each.kl is None for each in results):
        return []
    return [
        Row("KL divergence", [NO_VALUE if each.kl is None else kl_text(each.kl) for each in results]),
        Row("Perplexity", [NO_VALUE if each.perplexity is None else f"{each.perplexity:.3f}" for each in results]),
    ]


def _other_latencies(results: Sequence[Compared]) -> list[Row]:
    """Such as a chat package's for a prompt, beside that for a token."""
    others = [{each.label: each for each in result.estimate.others} if result.estimate else {} for result in results]
    return [
        Row(f"  for {label}", [latency_figure(each[label]) if label in each else NO_VALUE for each in others])
        for label in dict.fromkeys(label for each in others for label in each)
    ]


def _changed_nodes(reports: Sequence[Report]) -> list[Row]:
    """The places whose simulated time differs most, where each result has a profile."""
    estimates = [report.estimate for report in reports if report.estimate and report.estimate.layers]
    if len(estimates) < len(reports):
        return []
    times = [time_by_place(each) for each in estimates]
    places = {place: [each.get(place, 0) for each in times] for profile in times for place in profile}
    least = _LEAST_CHANGE * max(each.latency_ms for each in estimates)
    changed = sorted(places.items(), key=lambda pair: min(pair[1]) - max(pair[1]))[:_MOST_PLACES]
    return [
        Row(f"Time in {place}", [format_ms(ms) if ms else NO_VALUE for ms in cells], is_aside=True)
        for place, cells in changed
        if max(cells) - min(cells) >= least
    ]


def letter(index: int) -> str:
    """A, B, ..., Z, AA."""
    last = chr(ord("A") + index % 26)
    return last if index < 26 else letter(index // 26 - 1) + last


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
        found.weakest,
        found.kl,
        found.perplexity,
    )
