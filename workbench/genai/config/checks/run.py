"""Gather the findings of every check, and apply their fixes."""

import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.wording import counted
from workbench.genai.config.checks.files import check_files, has_models, list_files
from workbench.genai.config.checks.finding import Fault, Finding, Fix
from workbench.genai.config.checks.options import check_options, check_search
from workbench.genai.config.checks.providers import check_devices, check_libraries, check_providers
from workbench.genai.config.checks.runtime import Runtime
from workbench.genai.config.checks.shrinkage import check_shrinkage
from workbench.genai.config.checks.text import check_text
from workbench.genai.config.config_text import ConfigText, place_text
from workbench.genai.config.sections import find_sections
from workbench.genai.config.syntax import BadSyntax, Place
from workbench.worker.process import TaskFailed, Worker, WorkerDied

_ORDER = ("error", "warning", "note")
_MAX_FIXES = 500


def check(source: ConfigText, folder: Path, cancel: threading.Event | None = None) -> list[Finding]:
    with Worker(cancel=cancel) as worker:
        return check_with(worker, source, folder)


def check_with(worker: Worker, source: ConfigText, folder: Path) -> list[Finding]:
    try:
        return _findings(source, folder, Runtime(worker))
    except (TaskFailed, WorkerDied) as error:
        no_verdict = Finding("warning", "", 1, f"The runtime could not be asked for its verdict: {error.message}")
        return [*_findings(source, folder, None), no_verdict]


def check_text_and_options(source: ConfigText) -> list[Finding]:
    """The quick checks: those that need neither the runtime nor the models."""
    return [_finding(source, fault) for fault in _own_faults(source)]


def fix_all(
    source: ConfigText, folder: Path, cancel: threading.Event | None = None
) -> tuple[ConfigText, list[Finding]]:
    """The repaired source and what was fixed. One fix can reveal another fault, so it is checked after each."""
    fixed: list[Finding] = []
    seen = {source.text}
    with Worker(cancel=cancel) as worker:
        runtime = Runtime(worker)
        while len(fixed) < _MAX_FIXES:
            for finding in _candidates(source, folder, runtime):
                repaired = finding.repair(source) if finding.repair else source
                if repaired.text not in seen:
                    source = repaired
                    seen.add(source.text)
                    fixed.append(finding)
                    break
            else:
                break
    return source, fixed


def syntax_finding(error: WorkbenchError) -> Finding:
    return Finding("error", "", error.line if isinstance(error, BadSyntax) else 1, str(error))


def tally(findings: list[Finding]) -> str:
    counts = [(sum(finding.severity == severity for finding in findings), severity) for severity in _ORDER]
    return ", ".join(counted(count, name) for count, name in counts if count) or "No findings"


def _candidates(source: ConfigText, folder: Path, runtime: Runtime) -> Iterator[Finding]:
    """Faults of the text come first: a fix by key cannot tell a repeated key's occurrences apart."""
    yield from check_text_and_options(source)
    yield from _findings(source, folder, runtime)


def _own_faults(source: ConfigText) -> Iterator[Fault]:
    sections = list(find_sections(source).values())
    yield from check_text(source)
    for section in sections:
        yield from check_options(source, section)
        yield from check_providers(source, section)
        yield from check_shrinkage(source, section)
    yield from check_search(source)
    yield from check_devices(sections)
    yield from check_libraries(source)


def _findings(source: ConfigText, folder: Path, runtime: Runtime | None) -> list[Finding]:
    sections = list(find_sections(source).values())
    files = list_files(folder)
    faults = [*_own_faults(source), *check_files(source, sections, folder, files)]
    explained = [fault.place for fault in faults if fault.severity == "error" and fault.place]
    if runtime:
        for fault in runtime.check(source, sections, has_models(files)):
            if fault.severity != "error" or not any(_is_same(fault.place, place) for place in explained):
                faults.append(fault)
    findings = [_finding(source, fault) for fault in faults]
    return sorted(findings, key=lambda finding: (_ORDER.index(finding.severity), finding.line))


def _is_same(refused: Place, explained: Place) -> bool:
    # The runtime names a stage's file without the stage.
    is_stage_file = refused[-2:] == ("pipeline", "filename") and explained[-1] == "filename"
    is_entry = refused[:-1] == explained and isinstance(refused[-1], int)
    return refused == explained or is_entry or is_stage_file


def _finding(source: ConfigText, fault: Fault) -> Finding:
    fix, repair = (fault.fix.description, partial(_repair, source, fault.fix)) if fault.fix else (None, None)
    line = source.line(fault.place)
    return Finding(fault.severity, place_text(fault.place), line, fault.message, fix, fault.place, repair)


def _repair(checked: ConfigText, fix: Fix, current: ConfigText) -> ConfigText:
    if current.text != checked.text:
        raise UsageError("The config has changed since that finding.", "Check it again.")
    return fix.apply()
