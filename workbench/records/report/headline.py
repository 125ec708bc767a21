"""A result's conclusion, for a view that shows its four figures too. It gives none of their numbers."""

from workbench.base.wording import counted
from workbench.records.report.figures import falls_short, on_samples, tone
from workbench.records.report.members import members_sentence
from workbench.records.report.parts import is_partly_compiled
from workbench.records.report.report import Report
from workbench.records.report.sections import Headline
from workbench.records.report.verdict import SOURCE_CHANGED, is_for_the_cpu, verdict
from workbench.records.report.verification import is_checked
from workbench.targets.registry import target_label


def headline(report: Report) -> Headline:
    if report.error or report.status == "cancelled":
        return Headline(verdict(report), report.error.advice if report.error else "", tone(report))
    title = f"{_where(report)}. {_numbers(report)}."
    if report.changed_sources:
        title = f"{SOURCE_CHANGED} since this result was made."
    return Headline(title, " ".join(filter(None, _remarks(report))), tone(report))


def _where(report: Report) -> str:
    placement = report.placement
    device = placement.device
    if is_for_the_cpu(report):
        return "Built for the CPU"
    if not placement.partitions:
        return f"Nothing runs on the {device}"
    if placement.unplanned:
        return "Most of it falls back to the CPU" if placement.is_mostly_on_cpu else "Part of it falls back to the CPU"
    if is_partly_compiled(report.parts):
        return f"It runs partly on the {device}, as planned"
    if placement.cpu_nodes:
        return f"It runs on the {device} and the CPU, as planned"
    return f"It all runs on the {device}"


def _numbers(report: Report) -> str:
    check, later, judged = report.verification, report.device_check, on_samples(report)
    if later and later.status == "failed":
        return "A later check found wrong numbers"
    if judged and judged.proves_nothing:
        return "Your samples do not show whether it is right"
    if falls_short(report):
        return "Its answers differ on your samples"
    if check.warnings:
        return "Its numbers need a look"
    if not is_checked(report):
        return "It is only partly checked" if check.status == "partial" else "Its numbers are not checked"
    if report.quantization and report.quantization.scheme != "float":
        return "It passed its checks" if report.quantization.passed else "It is below the guard"
    return "Its answers match the original’s"


def _remarks(report: Report) -> list[str]:
    """What the figures leave out."""
    remarks = []
    if report.members:
        remarks.append(f"One package for any PC; this describes a {target_label(report.members[0].target)}.")
        remarks.append(members_sentence(report.members))
    if len(report.variants) > 1:
        remarks.append(f"The figures are those of the worst of {len(report.variants)} shapes.")
    if found := report.quantization:
        remarks.append("Float was the best candidate." if found.scheme == "float" else f"Quantized to {found.scheme}.")
    if report.repairs:
        remarks.append(f"Repaired {counted(len(report.repairs), 'node')}.")
    if any(each.kept_for == "tail" for each in report.placement.fallbacks):
        remarks.append("NonMaxSuppression follows on the CPU, as is normal for a detector.")
    if report.verification.twin and report.verification.outputs:
        remarks.append("A twin of it was checked in its place.")
    checks = (report.verification, report.device_check, report.evaluation)
    if not (is_for_the_cpu(report) or any(each and each.ran_on == "device" for each in checks)):
        remarks.append("It has not been run on a real device yet.")
    return remarks
