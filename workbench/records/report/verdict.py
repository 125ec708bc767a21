"""Progress and reports in a sentence or two, worded alike in the terminal, the window and the page."""

from workbench.base.events import Progress
from workbench.base.files import format_bytes
from workbench.base.wording import counted, share_text
from workbench.records.report.causes import by_cause, operators_of
from workbench.records.report.latency import latency_details, latency_sentence
from workbench.records.report.parts import is_partly_compiled, part_line, parts_sentence
from workbench.records.report.quantization import Quantization, candidates_table, quantization_sentence
from workbench.records.report.report import DeviceCheck, OutputCheck, Placement, Report, Verification
from workbench.targets.registry import TARGETS

SOURCE_CHANGED = "The source has changed"

_STAGES = {
    "open": "Opening",
    "edit": "Editing",
    "fit": "Fitting",
    "quantize": "Quantizing",
    "compile": "Compiling",
    "verify": "Verifying",
    "publish": "Publishing",
}
_NAMES_SHOWN = 3
_WHERE = {"device": " on the device", "emulator": " in the emulator", "cpu": "", None: ""}


def verdict(report: Report) -> str:
    if report.status == "cancelled":
        return "Cancelled. Nothing was written."
    if report.error:
        return report.error.message
    placed = _where_it_runs(report)
    repaired = f"Repaired {counted(len(report.repairs), 'node')}. " if report.repairs else ""
    repaired += f"{quantization_sentence(report.quantization)} " if report.quantization else ""
    latency = f" {latency_sentence(report.estimate)}" if report.estimate else ""
    shapes = f"{len(report.variants)} shapes. " * (len(report.variants) > 1)
    checked = _verification_sentence(report.verification)
    if later := report.device_check:
        checked = checked.removesuffix(" Not run on a device." * (later.ran_on == "device"))
        checked += f" {device_check_sentence(later)}"
    state = "Up to date. " if report.up_to_date else ""
    if report.changed_sources:
        state = f"{SOURCE_CHANGED} since this result was made. "
    return f"{state}{shapes}{placed} {repaired}{checked}{latency}"


def is_for_the_cpu(report: Report) -> bool:
    """A target that this version lacks is judged by the placement alone."""
    target = TARGETS.get(report.target)
    wants_npu = target.is_npu if target else bool(report.placement.fallbacks)
    return not (report.placement.partitions or wants_npu)


def _where_it_runs(report: Report) -> str:
    if is_partly_compiled(report.parts) or (report.parts and is_for_the_cpu(report)):
        return parts_sentence(report.parts, report.placement)
    return _cpu_sentence(report.placement) if is_for_the_cpu(report) else placement_sentence(report.placement)


def device_check_sentence(found: DeviceCheck) -> str:
    samples = counted(sum(each.samples for each in found.models), "stored sample")
    return f"The check of {samples}{_WHERE[found.ran_on]} {found.status}.{f' {found.reason}' * bool(found.reason)}"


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
    rest = (
        f"{planned:,} on the CPU by plan" + f", and {counted(unplanned, 'unplanned fallback')}" * bool(unplanned)
        if planned
        else f"{unplanned:,} on the CPU"
    )
    is_weak = unplanned > 0 and placement.is_mostly_on_cpu
    return (
        f"{'Mostly on the CPU. ' * is_weak}{on_npu}; {rest}.{_weighed(placement) if any(causes) or unplanned else ''}"
    )


def _weighed(placement: Placement) -> str:
    if placement.partitions and placement.share is not None:
        return f" The {placement.device} does {share_text(placement.share)} of the computation."
    return " Heavy layers are among them." if placement.unplanned and placement.partitions else ""


def _cpu_sentence(placement: Placement) -> str:
    return f"Optimised for the CPU: {counted(placement.cpu_nodes, 'node')}."


def method_sentence(check: Verification) -> str:
    """Which check it was, and on what inputs."""
    where = _WHERE[check.ran_on]
    inputs = (
        "generated inputs"
        if check.inputs == "generated"
        else f"{check.samples} of your samples"
        if check.samples > 1
        else "your input"
    )
    if check.method == "simulated":
        return f"Not run: nothing here can run it. The CPU simulated {check.number_format}, with {inputs}."
    if check.method == "nodes" and (forms := check.forms):
        skipped = f"; {forms.skipped:,} more could not be run" if forms.skipped else ""
        checked = counted(forms.run + forms.remembered, "operator form")
        checked += " of an unshared twin" * (check.twin and not check.one_chip)
        return f"{checked} checked one by one{where}, with {inputs}{skipped}."
    if check.outputs:
        whose = "One chip's outputs" if check.one_chip else "An unshared twin's outputs" if check.twin else "Outputs"
        return f"{whose} compared{where}{f', with {inputs}' if check.inputs else ''}."
    return f"Reloads{where}; no numbers were checked."


def _verification_sentence(verification: Verification) -> str:
    if verification.method == "simulated":
        return method_sentence(verification)
    if verification.status != "passed":
        return "Not verified." if verification.level == "none" else f"Not verified: {verification.reason}"
    sentences = [method_sentence(verification)]
    if cosines := [output.cosine for output in verification.outputs if output.cosine is not None]:
        sentences.append(f"Cosine {min(cosines):.5f}.")
    if verification.warnings:
        sentences.append(f"{counted(len(verification.warnings), 'warning')} about the numbers.")
    if (device := verification.device_timing) and (cpu := verification.cpu_timing):
        sentences.append(
            f"Runs in {device.latency_ms:.1f} ms (CPU {cpu.latency_ms:.1f} ms) "
            f"and loads in {device.load_ms:.0f} ms (CPU {cpu.load_ms:.0f} ms)."
        )
    if verification.ran_on == "emulator":
        sentences.append("Not run on a device.")
    return " ".join(sentences)


def check_sentence(check: OutputCheck) -> str:
    figures = (
        ("cosine {:.6f}", check.cosine),
        ("largest difference {:.3g}", check.max_abs_diff),
        ("top-1 agreement {}", None if check.top1_agreement is None else share_text(check.top1_agreement)),
    )
    return ", ".join(text.format(value) for text, value in figures if value is not None) or str(check.problem)


def findings(report: Report) -> list[str]:
    """What lies behind the verdict: the parts, each cause of fallbacks, the comparison, and the edits."""
    lines = list(map(part_line, report.parts))
    for cause in by_cause(report.placement):
        first, names = cause[0], list(dict.fromkeys(fallback.node for fallback in cause))
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        lines.append(f"{counted(len(cause), 'node')} on the CPU{' by plan' * first.planned}: {first.reason}")
        details = first.advice, f"Operators: {operators_of(cause)}", f"Nodes: {', '.join(names[:_NAMES_SHOWN])}{more}"
        lines += [f"  {line}" for line in details if line]
    lines += [f"Repaired {each.node} ({each.op}). {each.problem} {each.outcome}." for each in report.repairs]
    lines += quantization_lines(report.quantization) if report.quantization else []
    lines += [f"Warning: {warning}" for warning in report.verification.warnings]
    lines += [f"{check.name}: {check_sentence(check)}" for check in report.verification.outputs]
    if report.verification.status == "passed" and report.verification.reason:
        lines.append(report.verification.reason)
    lines += latency_details(report.estimate) if report.estimate else []
    return lines + report.edits


def quantization_lines(found: Quantization) -> list[str]:
    table = candidates_table(found)
    lines = [
        f"{title}: "
        + ", ".join(
            f"{name.lower()} {cell}" for name, cell in zip(table.headers[1:], cells, strict=False) if cell != "–"
        )
        + f". {guard}."
        for title, *cells, guard in table.rows
    ]
    for level in ("16 bits", "float"):
        if nodes := [layer.node for layer in found.raised if layer.raised_to == level]:
            more = f" and {len(nodes) - _NAMES_SHOWN:,} more" * (len(nodes) > _NAMES_SHOWN)
            lines.append(f"Raised to {level}: {', '.join(nodes[:_NAMES_SHOWN])}{more}")
    return lines


def progress_line(progress: Progress) -> str:
    parts = [_STAGES[progress.stage] + (f": {progress.detail}" if progress.detail else ""), f"{progress.seconds:.0f} s"]
    parts += [f"{format_bytes(progress.bytes_written)} written"] if progress.bytes_written else []
    parts += [f"{format_bytes(progress.memory)} of memory"] if progress.memory else []
    return ", ".join(parts)
