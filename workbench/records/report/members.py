"""What a package for any PC holds for each vendor, in words."""

from collections.abc import Sequence

from workbench.base.wording import counted
from workbench.records.report.latency import Estimate, latency_figure
from workbench.records.report.report import Member, Verification
from workbench.records.report.sections import Section, Table
from workbench.records.report.verification import lowest_cosine
from workbench.records.report.wording import NO_VALUE, WHERE, cosine_text
from workbench.targets.registry import target_label

_COMPILED = {"ahead": "Ahead", "on_device": "On the device"}
_CPU = "cpu"
_HEADERS = ("Target", "Compiled", "Precision", "Placement", "Check", "Latency")


def members_sentence(members: Sequence[Member]) -> str:
    """For the verdict, whose other sentences describe the first member."""
    unrun = [each for each in members if each.compiled == "on_device" and not each.left_out and not _ran(each)]
    left_out = [each for each in members if each.left_out]
    sentences = []
    if unrun:
        sentences.append(f"Not run for {_labels(unrun)}.")
    if left_out:
        sentences.append(f"There is no variant for {_labels(left_out)}.")
    return " ".join(sentences)


def members_section(members: Sequence[Member], unquantized: str = "float") -> Section:
    """`unquantized` is the word for a member that keeps the source's precision."""
    lines = [f"The figures above are those of the {target_label(members[0].target)}."]
    if any(each.placement is None and not each.left_out for each in members):
        lines.append("Not tried: this machine has no compiler for that target.")
    stood_in = [each for each in members if each.estimate and _is_of_a_stand_in(each.estimate)]
    if len(stood_in) > 1:
        lines.append("The compiler simulates one chip for all its targets, so the estimates do not compare the chips.")
    for each in members[1:]:
        remarks = [each.left_out] if each.left_out else each.verification.unchecked
        if each.compiled == "on_device":
            lines += [f"{target_label(each.target)}: {remark}" for remark in remarks]
    rows = [_row(each, unquantized) for each in members]
    return Section("members", "On each PC", lines, Table(_HEADERS, rows, {5}), in_terminal=True)


def _is_of_a_stand_in(estimate: Estimate) -> bool:
    return estimate.method == "simulated" and not estimate.chip


def _row(member: Member, unquantized: str) -> tuple[str, ...]:
    label = target_label(member.target)
    if member.left_out:
        return label, "Left out", *[NO_VALUE] * 4
    check, latency = _check(member.verification), NO_VALUE
    if member.repairs:
        check += f"; {counted(len(member.repairs), 'repair')}"
    if member.estimate:
        sign = "" if member.estimate.method == "measured" else "≈ "
        latency = sign + latency_figure(member.estimate)
    compiled = "No" if member.target == _CPU else _COMPILED[member.compiled]
    precision = unquantized if member.precision == "float" else member.precision
    return label, compiled, precision, _placement(member), check, latency


def _placement(member: Member) -> str:
    placement = member.placement
    if placement is None:
        return "Not tried"
    if not placement.partitions:
        return "CPU"
    partitions = counted(placement.partitions, "partition")
    return f"{partitions}, {placement.cpu_nodes:,} on the CPU" if placement.cpu_nodes else partitions


def _check(check: Verification) -> str:
    if check.status == "failed":
        return "Wrong"
    if check.one_chip:
        return "Not run; the same graph"
    if not (check.outputs and check.ran_on):
        if check.method == "blocks":
            return "Blocks only"
        return "Not run; simulated" if check.simulated else "Not checked"
    cosine = lowest_cosine(check.outputs)
    figure = "Matches" if cosine is None else f"Cosine {cosine_text(cosine)}"
    return f"{figure} {WHERE[check.ran_on]}" + (", partly checked" if check.status == "partial" else "")


def _ran(member: Member) -> bool:
    return member.verification.ran_on is not None


def _labels(members: Sequence[Member]) -> str:
    *first, last = (target_label(each.target) for each in members)
    return f"{', '.join(first)} or {last}" if first else last
