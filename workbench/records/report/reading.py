"""Read a stored report, and fill in what earlier releases did not store."""

import os
from pathlib import Path, PureWindowsPath

import msgspec
from msgspec.structs import replace

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import StrPath, absolute, shown
from workbench.graph.model.finding import REPORT
from workbench.records.report.latency import Estimate, Measured
from workbench.records.report.private import whole_report
from workbench.records.report.report import Report, Timing
from workbench.records.report.usage import file_slot
from workbench.targets.registry import BACKENDS, TARGETS
from workbench.targets.versions import release


def read_report(path: StrPath) -> Report:
    """Given as its file or as the output folder that holds it. It comes with the private parts that are kept of it."""
    path = absolute(path)
    path = path / REPORT if path.is_dir() else path
    try:
        report = msgspec.json.decode(whole_report(path.parent, path.read_text(encoding="utf-8-sig")), type=Report)
        _require_inside(report)
    except OSError as error:
        raise file_error(error, f"read {shown(path)}") from error
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise WorkbenchError(
            f"{shown(path)} is not a report that this version can read: {error}.", "Compile the model again."
        ) from error
    report = _with_estimate(report)
    return report if report.folder else _with_relative_names(report)


def output_folder(folder: Path) -> Path:
    """The folder itself or, for one chip's folder in an output, the one above, which holds the report."""
    is_of_a_chip = folder.name in TARGETS and not os.path.isfile(folder / REPORT)
    if is_of_a_chip and os.path.isfile(folder.parent / REPORT):
        return folder.parent
    return folder


def least_versions(report: Report) -> dict[str, str]:
    """The first release's reports name only the versions that compiled the output."""
    sdks = {each.sdk.name for each in BACKENDS.values() if each.sdk}
    return report.requires or {name: release(each) for name, each in report.versions.items() if name in sdks}


def _require_inside(report: Report) -> None:
    for name in (report.entry, *(each.entry for each in report.variants)):
        path = PureWindowsPath(name)
        if path.anchor or ".." in path.parts:
            raise ValueError(f"{name} is outside its folder")


def _with_estimate(report: Report) -> Report:
    """Release 1.0.0 stored a device's times in the verification alone, unless an estimate was asked for."""
    device, cpu = report.verification.device_timing, report.verification.cpu_timing
    if report.estimate or not device:
        return report

    def measured(timing: Timing) -> Measured:
        return Measured(timing.load_ms, timing.latency_ms, timing.latency_ms, runs=0)

    ms = device.latency_ms
    estimate = Estimate(ms, ms, ms, method="measured", device=measured(device), cpu=measured(cpu) if cpu else None)
    return replace(report, estimate=estimate)


def _with_relative_names(report: Report) -> Report:
    """Release 1.0.0 stored absolute paths alone, as the system that wrote them spells them."""
    if not report.output:
        return replace(report, folder=report.kept)
    parts, names = PureWindowsPath(report.output).parts, {file.name for file in report.files}
    names |= {name.partition("/")[0] for name in names} & TARGETS.keys()
    entry = next((name for name in ("/".join(parts[-2:]), "/".join(parts[-1:])) if name in names), "")
    folder = report.output[: -len(entry) - 1] if entry else report.output
    separator = "/" if folder.startswith("/") else "\\"

    template = report.usage
    for name in ("", *names):
        path = separator.join(filter(None, [folder, *name.split("/")]))
        template = template.replace(repr(path), file_slot(name))

    def entry_of(output: str) -> str:
        if output == report.output:
            return entry
        return PureWindowsPath(entry).with_name(PureWindowsPath(output).name).as_posix() if entry else ""

    variants = [replace(each, entry=entry_of(each.output)) for each in report.variants]
    return replace(report, folder=folder, entry=entry, variants=variants, usage_template=template)
