"""The four figures that lead a result: on the NPU, accuracy, latency and size."""

from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Literal

from msgspec import Struct

from workbench.base.files import format_bytes
from workbench.base.wording import counted, share_text
from workbench.records.report.latency import Estimate
from workbench.records.report.parts import is_partly_compiled, parts_by_place, parts_on_npu
from workbench.records.report.quantization import judged_against
from workbench.records.report.report import OutputFile, Report
from workbench.records.report.sections import Figure, Tone
from workbench.records.report.verdict import SOURCE_CHANGED, is_for_the_cpu
from workbench.records.report.verification import (
    accuracy_figure,
    failure_summary,
    is_checked,
    lowest_cosine,
    verification_tone,
)
from workbench.records.report.wording import NO_VALUE, WHERE, format_ms
from workbench.samples.figures import Figures
from workbench.samples.wording import kl_text, nothing_found

LatencyKind = Literal["measured", "estimate", "lower_bound"]

_SIGNS: dict[LatencyKind, str] = {"measured": "", "estimate": "≈ ", "lower_bound": "≥ "}
_PROGRAMS = ("README.md", "usage")
_NOT_SHIPPED = (*_PROGRAMS, "check", "emulator")


class Measures(Struct, frozen=True):
    """A result's figures as numbers. One that was not measured is None."""

    npu_share: float | None
    cosine: float | None
    top1_agreement: float | None
    latency_ms: float | None
    latency_kind: LatencyKind | None
    bytes: int | None
    weakest: str | None = None
    """The output or part that agrees least, where there are several."""
    kl: float | None = None
    perplexity: float | None = None


def measures(report: Report) -> Measures:
    outputs, estimate, judged = report.verification.outputs, report.estimate, on_samples(report)
    agreements = [each.top1_agreement for each in outputs if each.top1_agreement is not None]
    return Measures(
        npu_share=report.placement.share,
        cosine=judged.mean_cosine if judged else lowest_cosine(outputs),
        top1_agreement=judged.top1_agreement if judged else min(agreements, default=None),
        latency_ms=estimate.latency_ms if estimate else None,
        latency_kind=_latency_kind(estimate) if estimate else None,
        bytes=_shipped_bytes(report) if report.files else None,
        weakest=_weakest(report),
        kl=judged.kl if judged else None,
        perplexity=judged.perplexity.after if judged and judged.perplexity else None,
    )


def _weakest(report: Report) -> str | None:
    if judged := on_samples(report):
        return judged.weakest_title or None
    outputs = report.verification.outputs
    if len(outputs) < 2:
        return None
    return min(outputs, key=lambda each: (not each.problem, 1 if each.cosine is None else each.cosine)).name


def on_samples(report: Report) -> Figures | None:
    """The figures from many of the user's samples, which say more than verification's few."""
    if report.evaluation:
        return report.evaluation
    guarded = report.quantization
    return guarded.figures if guarded and guarded.scheme != "float" else None


def least_agreement(report: Report) -> float:
    assert report.evaluation
    return report.evaluation.weakest(guard_of(report)).least


def guard_of(report: Report) -> float | None:
    guard = (report.request or {}).get("guard")
    return None if guard is None else float(guard)


def falls_short(report: Report) -> bool:
    found = report.evaluation
    if found is None:
        return False
    return found.weakest(guard_of(report)).falls_short or found.not_finite > 0 or found.proves_nothing


def shipped_files(report: Report) -> list[OutputFile]:
    """What an app needs, without what explains it."""
    return [file for file in report.files if set(file.name.split("/")[:2]).isdisjoint(_NOT_SHIPPED)]


def program_files(report: Report) -> list[OutputFile]:
    """What the app's developer needs besides: the README, the loaders and the sample programs."""
    return [file for file in report.files if not set(file.name.split("/")[:2]).isdisjoint(_PROGRAMS)]


def _shipped_bytes(report: Report) -> int:
    return sum(file.bytes for file in shipped_files(report))


def tone(report: Report) -> Tone:
    checked = verification_tone(report)
    if report.error or checked == "error":
        return "error"
    if report.status == "cancelled":
        return ""
    if report.changed_sources or report.placement.unplanned or falls_short(report):
        return "warning"
    return checked


def figures(report: Report) -> list[Figure]:
    return [_placement(report), _accuracy(report), _latency(report.estimate), _size(report)]


def summary(report: Report) -> str:
    """For a row in a list."""
    if report.error:
        return failure_summary(report.verification)
    if report.changed_sources:
        return SOURCE_CHANGED
    parts = []
    if is_partly_compiled(report.parts):
        parts.append(parts_on_npu(report.parts))
    if report.placement.unplanned:
        parts.append(f"{len(report.placement.unplanned):,} on CPU")
    accuracy = _accuracy(report)
    # Its cosine alone would differ from a checked result's only in colour.
    is_partial = report.verification.status == "partial" and not is_checked(report) and accuracy.tone != "error"
    parts.append("Partly checked" if is_partial and not on_samples(report) else accuracy.value)
    if report.estimate:
        parts.append(_latency(report.estimate).value)
    return " · ".join([*parts, format_bytes(_shipped_bytes(report))])


def _placement(report: Report) -> Figure:
    placement = report.placement
    title, total = f"On the {placement.device}", placement.npu_nodes + placement.cpu_nodes
    if not total:
        return Figure("placement", title, NO_VALUE, "Nothing was compiled", is_known=False)
    if is_for_the_cpu(report):
        return Figure("placement", title, NO_VALUE, f"The target is the CPU: {counted(total, 'node')}", is_known=False)
    shade: Tone = ""
    if not placement.partitions:
        shade = "error"
    elif placement.unplanned:
        shade = "warning"
    partitions = counted(placement.partitions, "partition")
    if is_partly_compiled(report.parts):
        value, detail = parts_on_npu(report.parts), parts_by_place(report.parts)
    elif placement.share is None:
        value = f"{placement.npu_nodes:,} of {total:,}"
        detail = f"Nodes, in {partitions}. The share of the computation is not known"
    else:
        value = share_text(placement.share)
        detail = f"{placement.npu_nodes:,} of {counted(total, 'node')}, in {partitions}"
        if placement.cpu_nodes:
            whole = "the computation in the part with the least" if report.parts else "the computation"
            detail = f"Of {whole}. {detail}"
    return Figure("placement", title, value, detail, shade)


def _accuracy(report: Report) -> Figure:
    figure = accuracy_figure(report, _agreement(report))
    if report.changed_sources and figure.tone == "good":
        return replace(figure, detail=f"{figure.detail}. Against the earlier source", tone="warning")
    return figure


def _agreement(report: Report) -> Figure | None:
    judged = on_samples(report)
    if not judged:
        return None
    if judged.proves_nothing:
        return Figure("accuracy", "Accuracy", "Not shown", f"Unknown, since {nothing_found(judged)}", "warning")
    shade: Tone = ""
    if falls_short(report):
        shade = "warning"
    elif is_checked(report):
        shade = "good"
    name = judged.headline_name
    detail = f"{name[0].upper()}{name[1:]} on {judged.samples:,} of your samples"
    if judged.kl is not None:
        detail = f"Top-token agreement with {original_of(report)}. KL {kl_text(judged.kl)}"
    return Figure("accuracy", "Accuracy", judged.agreement_text(), detail, shade)


def original_of(report: Report) -> str:
    if report.evaluation:
        return PureWindowsPath(report.evaluation.reference).name
    assert report.quantization
    return judged_against(report.quantization)


def _latency_kind(estimate: Estimate) -> LatencyKind:
    if estimate.method == "measured":
        return "measured"
    return "lower_bound" if estimate.lower_bound_only else "estimate"


def _latency(estimate: Estimate | None) -> Figure:
    if estimate is None:
        return Figure("latency", "Latency", NO_VALUE, "Not estimated", is_known=False)
    kind = _latency_kind(estimate)
    if kind == "measured":
        detail = f"median {WHERE['device']}"
        if estimate.cpu:
            detail += f"; {format_ms(estimate.cpu.median_ms)} on its CPU"
    else:
        span = f"an estimate, {estimate.span}" if estimate.span else "the compiler's estimate"
        detail = "only a lower bound" if kind == "lower_bound" else span
        if estimate.cpu_nodes:
            detail += ", without the CPU's nodes"
    detail = f"For {estimate.label}: {detail}" if estimate.label else detail[0].upper() + detail[1:]
    return Figure("latency", "Latency", _SIGNS[kind] + format_ms(estimate.latency_ms), detail)


def _size(report: Report) -> Figure:
    if not report.files:
        return Figure("size", "Size", NO_VALUE, "Nothing was written", is_known=False)
    files = counted(len(shipped_files(report)), "file")
    detail = f"{files}, kept for study" if report.kept else f"{files} to ship"
    return Figure("size", "Size", format_bytes(_shipped_bytes(report)), detail)
