"""Notice that a job's inputs changed: while it ran, or since its output was made."""

import contextlib
import hashlib
import os
from pathlib import Path

import msgspec

from workbench import __version__
from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, shown
from workbench.base.input_log import InputLog, stamp
from workbench.jobs.availability import target_choices
from workbench.jobs.own_output import record_in
from workbench.jobs.source_changes import changed_files
from workbench.plans.chat.own_files import own_files
from workbench.records.report.report import Provenance, Report
from workbench.records.request.request import OPTIONS, Request
from workbench.records.request.unused import makes_package
from workbench.samples.folders import list_files
from workbench.targets.choice import Setup
from workbench.targets.shortfall import bundled_versions


def provenance_of(settings: str, log: InputLog, staging: Path) -> Provenance:
    """A job also reads what it wrote into its staging folder, by that name or by the folder's real one."""
    own = staging, absolute(staging.resolve())
    files = {path: then for path, then in log.stamps.items() if not any(map(absolute(path).is_relative_to, own))}
    return Provenance(settings, {shown(path): then for path, then in files.items()})


def require_unchanged(provenance: Provenance, log: InputLog) -> None:
    for path in log.computed_from:
        if shown(path) in provenance.files and stamp(path) != log.stamps[path]:
            raise WorkbenchError(f"{shown(path)} was changed or removed while the job ran.", "Run the job again.")


def unchanged_report(request: Request) -> Report | None:
    """The report of an earlier output that the same settings made from the same files."""
    with contextlib.suppress(WorkbenchError):
        # A vendor's provider or driver can change without our knowing.
        is_ours = all(each.backend.bundled and each.setup == Setup() for each in target_choices(request).values())
        if request.force or not is_ours:
            return None
        report = record_in(absolute(request.output) / request.folder_name)
        if report and report.provenance and report.provenance.settings == settings_digest(request):
            is_unchanged = all(stamp(absolute(path)) == old for path, old in report.provenance.files.items())
            return report if is_unchanged and not changed_files(report.source, report.sources) else None
    return None


def settings_digest(request: Request) -> str:
    """It also covers the samples, which a report must not name, and the names of the files that a package would carry.

    A new one of those has no stamp to differ from.
    """
    defaults = {option.name: option.default for option in OPTIONS.values() if not option.shapes_output}
    settings = request.replace(edits=request.edits.in_effect(), **defaults).flat()
    carried = own_files(absolute(request.source)) if makes_package(request) else []
    versions = [__version__, *bundled_versions()]
    names = [name.encode(errors="surrogateescape") for name in carried]
    samples = [(os.fsencode(file), stamp(file)) for path in sample_paths(request) for file in _files_in(path)]
    return hashlib.sha256(msgspec.json.encode([settings, names, versions, samples], order="deterministic")).hexdigest()


def sample_paths(request: Request) -> list[Path]:
    return [absolute(path) for path in (request.data.samples, request.verification.inputs) if path]


def without_samples(provenance: Provenance, request: Request) -> Provenance:
    """The digest of the settings stands for them."""
    files, source = provenance.files, absolute(request.source)
    for top in sample_paths(request):
        files = {path: then for path, then in files.items() if not _is_sample(absolute(path), top, source)}
    return Provenance(provenance.settings, files)


def _is_sample(path: Path, top: Path, source: Path) -> bool:
    if not path.is_relative_to(top):
        return False
    if not source.is_relative_to(top):
        return True
    from workbench.samples.sample_set import kind_of_file  # loads NumPy

    # The model lies among its samples.
    return os.path.isdir(path) or kind_of_file(path) is not None


def _files_in(path: Path) -> list[Path]:
    """Samples that cannot be listed are reported by whatever reads them."""
    with contextlib.suppress(OSError, WorkbenchError):
        if path.is_dir():
            return list_files(path)
    return [path]
