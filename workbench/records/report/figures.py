"""The four figures that lead a result: on the NPU, accuracy, latency and size."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import Struct

from workbench.base.files import format_bytes
from workbench.base.wording import counted, share_text
from workbench.records.report.parts import is_partly_compiled, parts_by_place, parts_on_npu
from workbench.records.report.report import OutputFile, Report
from workbench.records.report.verdict import SOURCE_CHANGED, is_for_the_cpu
from workbench.samples.figures import Figures

Tone = Literal["good", "warning", "error", ""]
"""Good means checked and right. What was not checked has no tone."""

LatencyKind = Literal["measured", "estimate", "lower_bound"]
_WHERE = {"device": "on this device", "emulator": "in the emulator", "cpu": "on the CPU", None: ""}

_NOT_SHIPPED = ("README.md", "usage", "check", "emulator")


class Measures(Struct, frozen=True):
    """A result's figures as numbers. One that was not measured is None."""

    npu_share: float | None
    cosine: float | None
    top1_agreement: float | None
    latency_ms: float | None
    latency_kind: LatencyKind | None
    bytes: int | None


@dataclass(frozen=True)
class Figure:
    title: str
    value: str
    detail: str
    tone: Tone = ""


def measures(report: Report) -> Measures:
    placement, check = report.placement, report.verification
    timing, estimate, judged = check.device_timing, report.estimate, on_samples(report)
    kind: LatencyKind | None = "measured" if timing or estimate else None
    if estimate and estimate.method == "simulated":
        kind = "lower_bound" if estimate.lower_bound_only else "estimate"
    return Measures(
        npu_share=placement.share,
        cosine=judged.mean_cosine if judged else _least(each.cosine for each in check.outputs),
        top1_agreement=judged.top1_agreement if judged else _least(each.top1_agreement for each in check.outputs),
        latency_ms=estimate.latency_ms if estimate else timing.latency_ms if timing else None,
        latency_kind=kind,
        bytes=sum(file.bytes for file in shipped_files(report)) if report.files else None,
    )


def on_samples(report: Report) -> Figures | None:
    """The figures from many of the user's samples, which say more than verification's few."""
    guarded = report.quantization
    return report.evaluation or (guarded.figures if guarded and guarded.scheme != "float" else None)


def least_agreement(report: Report) -> float:
    assert report.evaluation
    guard = (report.request or {}).get("guard")
    return report.evaluation.usual_least_agreement if guard is None else float(guard)


def falls_short(report: Report) -> bool:
    found = report.evaluation
    return found is not None and (found.agreement < least_agreement(report) or found.not_finite > 0)


def _least(values: Iterable[float | None]) -> float | None:
    return min((value for value in values if value is not None), default=None)


def shipped_files(report: Report) -> list[OutputFile]:
    """What an app needs, without what explains it."""
    return [file for file in report.files if set(file.name.split("/")[:2]).isdisjoint(_NOT_SHIPPED)]


def is_checked(report: Report) -> bool:
    """Whether the result's numbers were compared, and are right."""
    check = report.verification
    is_verified = check.status == "passed" and (bool(check.outputs) or check.method == "nodes")
    if report.device_check:
        return report.device_check.status == "passed"
    return is_verified or (report.status == "done" and report.evaluation is not None)


def tone(report: Report) -> Tone:
    if report.error or (report.device_check and report.device_check.status == "failed"):
        return "error"
    if report.status == "cancelled":
        return ""
    if report.changed_sources or report.placement.unplanned or report.verification.warnings or falls_short(report):
        return "warning"
    return "good" if is_checked(report) else ""


def figures(report: Report) -> list[Figure]:
    found = measures(report)
    accuracy = _accuracy(report, found)
    if report.changed_sources and accuracy.tone == "good":
        accuracy = replace(accuracy, detail=f"{accuracy.detail}. Against the earlier source", tone="warning")
    return [_placement(report, found), accuracy, _latency(report, found), _size(report, found)]


def summary(report: Report) -> str:
    """For a row in a list."""
    if report.error:
        return "Wrong numbers" if report.verification.status == "failed" else "Failed"
    if report.changed_sources:
        return SOURCE_CHANGED
    found = measures(report)
    parts = [parts_on_npu(report.parts)] if is_partly_compiled(report.parts) else []
    parts += [f"{len(report.placement.unplanned):,} on CPU"] if report.placement.unplanned else []
    parts.append(_accuracy(report, found).value)
    parts += [latency_text(found)] if found.latency_ms is not None else []
    return " · ".join([*parts, format_bytes(found.bytes or 0)])


def cosine_text(cosine: float) -> str:
    return f"{cosine:.5f}"


def latency_text(found: Measures) -> str:
    assert found.latency_ms is not None
    sign = {"estimate": "≈ ", "lower_bound": "≥ "}.get(found.latency_kind or "", "")
    return f"{sign}{milliseconds(found.latency_ms)} ms"


def milliseconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2g}"


def _placement(report: Report, found: Measures) -> Figure:
    placement = report.placement
    title = f"On the {placement.device}"
    if not placement.npu_nodes + placement.cpu_nodes:
        return Figure(title, "–", "Nothing was compiled")
    if is_for_the_cpu(report):
        return Figure(title, "–", f"The target is the CPU: {counted(placement.cpu_nodes, 'node')}")
    shade: Tone = "error" if not placement.partitions else "warning" if placement.unplanned else ""
    if is_partly_compiled(report.parts):
        return Figure(title, parts_on_npu(report.parts), parts_by_place(report.parts), shade)
    nodes = f"{placement.npu_nodes:,} of {counted(placement.npu_nodes + placement.cpu_nodes, 'node')}"
    partitions = counted(placement.partitions, "partition")
    if found.npu_share is None:
        value = f"{placement.npu_nodes:,} of {placement.npu_nodes + placement.cpu_nodes:,}"
        return Figure(title, value, f"Nodes, in {partitions}. The share of the computation is not known", shade)
    detail = f"{nodes}, in {partitions}"
    if placement.cpu_nodes:
        detail = f"Of the computation{' in the part with the least' if report.parts else ''}. {detail}"
    return Figure(title, share_text(found.npu_share), detail, shade)


def _accuracy(report: Report, found: Measures) -> Figure:
    check, later = report.verification, report.device_check
    if later and (later.status == "failed" or check.method == "simulated"):
        detail, is_right = f"Stored samples {_WHERE[later.ran_on]}", later.status == "passed"
        return Figure("Accuracy", "Matches" if is_right else "Wrong", detail, "good" if is_right else "error")
    if (judged := on_samples(report)) and check.status != "failed":
        detail = f"{judged.agreement_name.capitalize()} on {judged.samples:,} of your samples"
        is_good = is_checked(report) and not falls_short(report)
        return Figure(
            "Accuracy", judged.agreement_text(), detail, "good" if is_good else "warning" if falls_short(report) else ""
        )
    where = _WHERE[check.ran_on]
    inputs = {"generated": "on generated inputs", "given": "on your samples", None: ""}[check.inputs]
    if check.status != "failed" and not is_checked(report):
        loads = f"It loads {where}. No numbers were compared" if check.status == "passed" else "It was not run"
        return Figure("Accuracy", "Not checked", "Only simulated on the CPU" if check.method == "simulated" else loads)
    shade: Tone = "error" if check.status == "failed" else "warning" if check.warnings else "good"
    if found.cosine is not None:
        return Figure(
            "Accuracy", cosine_text(found.cosine), ", ".join(filter(None, ["Lowest cosine", inputs, where])), shade
        )
    how = "Each operator checked alone" if check.method == "nodes" else "Checked"
    value = (
        "Wrong" if check.status == "failed" else "Differs" if any(each.problem for each in check.outputs) else "Matches"
    )
    return Figure("Accuracy", value, ", ".join(filter(None, [how, inputs, where])), shade)


def _latency(report: Report, found: Measures) -> Figure:
    if found.latency_ms is None:
        return Figure("Latency", "–", "Not estimated")
    estimate, timing = report.estimate, report.verification.cpu_timing
    subject = f"For {estimate.label}: " if estimate and estimate.label else ""
    if estimate and found.latency_kind != "measured":
        span = f"an estimate, {milliseconds(estimate.low_ms)} to {milliseconds(estimate.high_ms)} ms"
        detail = ("only a lower bound" if estimate.lower_bound_only else span) + ", without the CPU's nodes" * bool(
            estimate.cpu_nodes
        )
    else:
        cpu = estimate.cpu.median_ms if estimate and estimate.cpu else timing and timing.latency_ms
        detail = "median on this device" + (f"; {milliseconds(cpu)} ms on its CPU" if cpu else "")
    return Figure("Latency", latency_text(found), subject + detail if subject else detail[0].upper() + detail[1:])


def _size(report: Report, found: Measures) -> Figure:
    if found.bytes is None:
        return Figure("Size", "–", "Nothing was written")
    files = counted(len(shipped_files(report)), "file")
    return Figure("Size", format_bytes(found.bytes), f"{files}, kept for study" if report.kept else f"{files} to ship")
