"""The sections that follow a result's figures and what needs attention, in the order of the page."""

from collections.abc import Callable
from pathlib import PureWindowsPath

from workbench.base.files import format_bytes
from workbench.base.wording import counted, share_text
from workbench.records.report.causes import by_cause, operators_of
from workbench.records.report.evaluation import evaluation_section, worst_section
from workbench.records.report.figures import milliseconds
from workbench.records.report.latency import latency_details, latency_sentence
from workbench.records.report.parts import parts_table
from workbench.records.report.quantization import quantization_section
from workbench.records.report.report import DeviceCheck, Place, Report, Verification
from workbench.records.report.sections import Section, Table
from workbench.records.report.verdict import device_check_sentence, method_sentence
from workbench.targets.registry import titled

_PROGRAMS = ("usage/run.py", "usage/Program.cs", "usage/main.cpp")
_PLACES: tuple[Place, ...] = ("npu", "cpu", "removed")


def sections(report: Report) -> list[Section]:
    return [section for make in SECTIONS if (section := make(report))]


def _changes(report: Report) -> Section | None:
    planned = [
        f"{counted(len(cause), 'node')} on the CPU by plan ({operators_of(cause)}): {cause[0].reason}"
        for cause in by_cause(report.placement)
        if cause[0].planned
    ]
    return Section("changes", "What was changed", lines) if (lines := [*report.edits, *planned]) else None


def _notes(report: Report) -> Section | None:
    return Section("notes", "Notes", report.notes) if report.notes else None


def _files(report: Report) -> Section | None:
    rows = [(file.name, format_bytes(file.bytes)) for file in report.files]
    return Section("files", "Files", table=Table(("Name", "Size"), rows, {1})) if rows else None


def _usage(report: Report) -> Section | None:
    programs = [name for name in _PROGRAMS if any(file.name == name for file in report.files)]
    return Section("usage", "How to use it", code=report.usage, programs=programs) if report.usage else None


def _verification(report: Report) -> Section | None:
    check = report.verification
    if check.status == "not_run" and check.method != "simulated":
        return None
    headers = "Output", "Cosine", "Largest difference", "Top-1 agreement", "Result"
    rows = [
        (
            output.name,
            _figure(output.cosine, ".6f"),
            _figure(output.max_abs_diff, ".3g"),
            "–" if output.top1_agreement is None else share_text(output.top1_agreement),
            "Fails" if output.problem else "Passes",
        )
        for output in check.outputs
    ]
    lines = [
        " ".join(filter(None, [_what_was_checked(check), "It was not run on a device." * (check.ran_on == "emulator")]))
    ]
    if check.one_chip:
        lines.append("The same graph was compiled for the older chip alone, and that build was checked.")
    elif check.twin:
        lines.append("The emulator cannot run shared weights, so a twin without them ran in the output's place.")
    told = report.error.message if report.error else ""
    found = [check.reason, *(output.problem and f"{output.name}: {output.problem}" for output in check.outputs)]
    lines += [line for line in found if line and line not in told]
    return Section("verification", "Verification", lines, Table(headers, rows, {1, 2, 3}) if rows else None)


def _what_was_checked(check: Verification) -> str:
    if check.status == "failed" and not (check.outputs or check.forms):
        return ""
    shortened = check.forms.shortened if check.forms and check.method == "nodes" else 0
    cut = f" {shortened:,} of them ran shortened along one axis, to fit the time." if shortened else ""
    return method_sentence(check) + cut


def device_check_section(found: DeviceCheck) -> Section:
    rows = [
        (
            model.file,
            _figure(min((each.cosine for each in model.outputs if each.cosine is not None), default=None), ".6f"),
            *(
                f"{milliseconds(getattr(model.timing, name))} ms" if model.timing else "–"
                for name in ("load_ms", "median_ms", "p95_ms")
            ),
        )
        for model in found.models
    ]
    table = Table(("Model", "Cosine", "Load time", "Median", "95th percentile"), rows, {1, 2, 3, 4})
    lines = [device_check_sentence(found), *found.notes]
    return Section("check", f"Check of {found.created[:10]}", lines, table if rows else None)


def _parts(report: Report) -> Section | None:
    return Section("parts", "Parts", table=parts_table(report.parts)) if report.parts else None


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
    return Section("repairs", "Repairs", table=Table(("Node", "Operator", "Problem", "Action"), rows)) if rows else None


def _timing(report: Report) -> Section | None:
    if estimate := report.estimate:
        return Section("timing", "Latency", [latency_sentence(estimate), *latency_details(estimate)])
    device, cpu = report.verification.device_timing, report.verification.cpu_timing
    if not (device and cpu):
        return None
    rows = [
        (name, f"{timing.load_ms:,.0f} ms", f"{milliseconds(timing.latency_ms)} ms")
        for name, timing in (("This result", device), ("The original, on the CPU", cpu))
    ]
    return Section("timing", "Speed on this device", table=Table(("", "Load time", "Latency"), rows, {1, 2}))


def _operators(report: Report) -> Section | None:
    placement = report.placement
    # Those with the most nodes on the CPU come first, then the commonest.
    ranked = sorted(placement.operators.items(), key=lambda row: (-row[1].get("cpu", 0), -sum(row[1].values()), row[0]))
    rows = [(op, *(_figure(counts.get(place), ",") for place in _PLACES)) for op, counts in ranked]
    note = "These are the model's own nodes. The figure above counts those that are left after optimising."
    table = Table(("Operator", placement.device, "CPU", "Removed"), rows, {1, 2, 3})
    return Section("placement", "Placement by operator", [note], table) if rows else None


def _log(report: Report) -> Section | None:
    return Section("log", "The end of the log", code=report.log) if report.log.strip() else None


def _command(report: Report) -> Section | None:
    return Section("command", "Repeat this job", code=report.command) if report.command else None


def _versions(report: Report) -> Section:
    lines = ["Made with " + ", ".join(f"{part} {number}" for part, number in report.versions.items())]
    if report.requires:
        lines.append("Loads with at least " + ", ".join(" ".join(each) for each in titled(report.requires)))
    return Section("versions", "Versions", lines)


def _figure(value: float | None, form: str) -> str:
    return "–" if value is None else format(value, form)


SECTIONS: tuple[Callable[[Report], Section | None], ...] = (
    _parts,
    lambda report: device_check_section(report.device_check) if report.device_check else None,
    lambda report: evaluation_section(report.evaluation) if report.evaluation else None,
    lambda report: worst_section(report.evaluation) if report.evaluation else None,
    lambda report: quantization_section(report.quantization) if report.quantization else None,
    _shapes,
    _repairs,
    _changes,
    _notes,
    _files,
    _usage,
    _verification,
    _timing,
    _operators,
    _log,
    _command,
    _versions,
)
