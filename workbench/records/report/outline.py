"""The sections that follow a result's figures and what needs attention, in the order of the page."""

from collections.abc import Callable
from pathlib import PureWindowsPath

from workbench.base.files import format_bytes
from workbench.base.wording import counted
from workbench.records.report.causes import by_cause, operators_of
from workbench.records.report.evaluation import evaluation_section, worst_section
from workbench.records.report.figures import on_samples, shipped_files
from workbench.records.report.latency import latency_details, latency_sentence
from workbench.records.report.members import members_section
from workbench.records.report.parts import parts_table
from workbench.records.report.profile import profile_sections
from workbench.records.report.quantization import quality_section, quantization_section
from workbench.records.report.report import OutputFile, Place, Report
from workbench.records.report.sections import Section, Table
from workbench.records.report.tuning import tuning_section
from workbench.records.report.verification import device_check_section, verification_section
from workbench.records.report.wording import number_cell
from workbench.records.request.quantization import AS_IT_IS
from workbench.targets.registry import titled

_PROGRAMS = ("usage/run.py", "usage/Program.cs", "usage/main.cpp")
_LOADERS = ("usage/npu_loader.py", "usage/NpuLoader.cs", "usage/npu_loader.h")
_PLACES: tuple[Place, ...] = ("npu", "cpu", "removed")


def sections(report: Report) -> list[Section]:
    made = (make(report) for make in SECTIONS)
    return [section for each in made for section in (each if isinstance(each, list) else [each]) if section]


def _members(report: Report) -> Section | None:
    unquantized = AS_IT_IS if report.generates_text else "float"
    return members_section(report.members, unquantized) if report.members else None


def _quality(report: Report) -> Section | None:
    found = report.quantization
    return quality_section(found) if found and found.is_of_text and found.scheme != "float" else None


def _worst(report: Report) -> Section | None:
    judged = on_samples(report)
    return worst_section(judged) if judged else None


def _changes(report: Report) -> Section | None:
    planned = [
        f"{counted(len(cause), 'node')} on the CPU by plan ({operators_of(cause)}): {cause[0].reason}"
        for cause in by_cause(report.placement)
        if cause[0].planned
    ]
    lines = [*report.edits, *planned]
    return Section("changes", "What was changed", lines, in_terminal=True) if lines else None


def _notes(report: Report) -> Section | None:
    return Section("notes", "Notes", report.notes) if report.notes else None


def _files(report: Report) -> list[Section]:
    def table(files: list[OutputFile]) -> Table:
        return Table(("Name", "Size"), [(file.name, format_bytes(file.bytes)) for file in files], {1})

    if report.status != "done":
        return [Section("files", "Files", table=table(report.files))] if report.files else []
    shipped = shipped_files(report)
    others = [file for file in report.files if file not in shipped]
    note = "These explain and check the result. Your app does not need them."
    found = [Section("files", f"{counted(len(shipped), 'file')} to ship", table=table(shipped))] if shipped else []
    if others:
        found.append(Section("other-files", counted(len(others), "other file"), [note], table(others), is_folded=True))
    return found


def _usage(report: Report) -> Section | None:
    programs = [name for name in (*_PROGRAMS, *_LOADERS) if any(file.name == name for file in report.files)]
    return Section("usage", "How to use it", code=report.usage, programs=programs) if report.usage else None


def _parts(report: Report) -> Section | None:
    return Section("parts", "Parts", table=parts_table(report.parts), in_terminal=True) if report.parts else None


def _shapes(report: Report) -> Section | None:
    rows = [
        (
            PureWindowsPath(each.output).name,
            ", ".join(f"{name}={size}" for name, size in each.dims.items()),
            str(each.partitions),
            f"{each.cpu_nodes:,}",
        )
        for each in report.variants
    ]
    table = Table(("Model", "Dimensions", "Partitions", "Nodes on the CPU"), rows, {2, 3})
    note = "The figures above are those of the worst shape."
    return Section("shapes", "Shapes", [note], table) if len(rows) > 1 else None


def _repairs(report: Report) -> Section | None:
    rows = [(each.node, each.op, each.problem, each.outcome) for each in report.repairs]
    table = Table(("Node", "Operator", "Problem", "Action"), rows)
    return Section("repairs", "Repairs", table=table, in_terminal=True) if rows else None


def _timing(report: Report) -> Section | None:
    estimate = report.estimate
    if not estimate:
        return None
    return Section("timing", "Latency", latency_details(estimate), lead=latency_sentence(estimate), in_terminal=True)


def _operators(report: Report) -> Section | None:
    placement = report.placement
    # Those with the most nodes on the CPU come first, then the commonest.
    ranked = sorted(placement.operators.items(), key=lambda row: (-row[1].get("cpu", 0), -sum(row[1].values()), row[0]))
    rows = [(op, *(number_cell(counts.get(place), ",") for place in _PLACES)) for op, counts in ranked]
    note = "These are the model's own nodes. The figure above counts those that are left after optimising."
    table = Table(("Operator", placement.device, "CPU", "Removed"), rows, {1, 2, 3})
    return Section("placement", "Placement by operator", [note], table, is_folded=True) if rows else None


def _log(report: Report) -> Section | None:
    return Section("log", "The end of the log", code=report.log) if report.log.strip() else None


def _command(report: Report) -> Section | None:
    return Section("command", "Repeat this job", code=report.command, is_folded=True) if report.command else None


def _versions(report: Report) -> Section:
    lines = ["Made with " + ", ".join(f"{part} {number}" for part, number in report.versions.items())]
    if report.requires:
        lines.append("Loads with at least " + ", ".join(" ".join(each) for each in titled(report.requires)))
    return Section("versions", "Versions", lines, is_folded=True)


SECTIONS: tuple[Callable[[Report], Section | list[Section] | None], ...] = (
    _members,
    _parts,
    lambda report: device_check_section(report.device_check) if report.device_check else None,
    lambda report: evaluation_section(report.evaluation) if report.evaluation else None,
    _quality,
    _worst,
    lambda report: quantization_section(report.quantization) if report.quantization else None,
    lambda report: tuning_section(report.tuning) if report.tuning else None,
    lambda report: list(profile_sections(report.estimate)) if report.estimate else None,
    _shapes,
    _repairs,
    _changes,
    _notes,
    _files,
    _usage,
    verification_section,
    _timing,
    _operators,
    _log,
    _command,
    _versions,
)
