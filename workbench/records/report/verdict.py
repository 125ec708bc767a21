"""Reports in a sentence or two, worded alike in the terminal, the window and the page."""

from workbench.base.wording import counted, share_text
from workbench.records.report.latency import latency_sentence
from workbench.records.report.members import members_sentence
from workbench.records.report.parts import is_partly_compiled, parts_sentence
from workbench.records.report.quantization import quantization_sentence
from workbench.records.report.report import Placement, Report
from workbench.records.report.verification import verification_sentences
from workbench.targets.registry import TARGETS, target_label

SOURCE_CHANGED = "The source has changed"


def verdict(report: Report) -> str:
    if report.status == "cancelled":
        return "Cancelled. Nothing was written."
    if report.error:
        return report.error.message
    sentences = []
    if report.changed_sources:
        sentences.append(f"{SOURCE_CHANGED} since this result was made.")
    elif report.up_to_date:
        sentences.append("Up to date.")
    if len(report.variants) > 1:
        sentences.append(f"{len(report.variants)} shapes.")
    if report.members:
        sentences.append(f"One package for any PC. On a {target_label(report.members[0].target)}:")
    sentences.append(_where_it_runs(report))
    if report.repairs:
        sentences.append(f"Repaired {counted(len(report.repairs), 'node')}.")
    if report.quantization:
        sentences.append(quantization_sentence(report.quantization))
    sentences += verification_sentences(report)
    if report.estimate:
        sentences.append(latency_sentence(report.estimate))
    if report.members:
        sentences.append(members_sentence(report.members))
    return " ".join(filter(None, sentences))


def is_for_the_cpu(report: Report) -> bool:
    """A target that this version lacks is judged by the placement alone."""
    target = TARGETS.get(report.target)
    wants_npu = target.is_npu if target else bool(report.placement.fallbacks)
    return not (report.placement.partitions or wants_npu)


def _where_it_runs(report: Report) -> str:
    if is_partly_compiled(report.parts) or (report.parts and is_for_the_cpu(report)):
        return parts_sentence(report.parts, report.placement)
    if is_for_the_cpu(report):
        return f"Optimised for the CPU: {counted(report.placement.cpu_nodes, 'node')}."
    return placement_sentence(report.placement)


def placement_sentence(placement: Placement) -> str:
    partitions = counted(placement.partitions, "partition")
    on_npu = f"{counted(placement.npu_nodes, 'node')} on the {placement.device}, in {partitions}"
    if not placement.cpu_nodes:
        return f"All {on_npu}." if placement.npu_nodes > 1 else f"{on_npu}."
    unplanned = len(placement.unplanned)
    planned = placement.cpu_nodes - unplanned
    causes = {each.kept_for for each in placement.fallbacks}
    if "tail" in causes and not unplanned:
        return (
            f"{on_npu}; NonMaxSuppression follows on the CPU ({counted(planned, 'node')}), as is normal for a detector."
        )
    rest = f"{planned:,} on the CPU by plan" if planned else f"{unplanned:,} on the CPU"
    if planned and unplanned:
        rest += f", and {counted(unplanned, 'unplanned fallback')}"
    text = f"{on_npu}; {rest}."
    if unplanned and placement.is_mostly_on_cpu:
        text = f"Mostly on the CPU. {text}"
    if placement.partitions and (unplanned or any(causes)):
        if placement.share is not None:
            text += f" The {placement.device} does {share_text(placement.share)} of the computation."
        elif unplanned:
            text += " Heavy layers are among them."
    return text
