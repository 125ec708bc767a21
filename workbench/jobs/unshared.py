"""The job that builds a copy of a package which the emulator can run."""

from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, shown
from workbench.graph.model.finding import is_genai_folder
from workbench.jobs.outputs import open_output
from workbench.records.report.attention import UNSHARED
from workbench.records.report.stored_request import request_of
from workbench.records.request.request import Request


def unshared_request(package: Path) -> Request:
    """It writes beside the package, whatever the report says. Raises WorkbenchError if no copy can be built."""
    output = open_output(package)
    report = output.report
    if not report.source:
        raise WorkbenchError("Its report names no source.")
    if not is_genai_folder(absolute(report.source)):
        raise WorkbenchError(f"Its source is not at {report.source}.")
    if report.changed_sources:
        raise WorkbenchError("Its source has changed since it was compiled.")
    return UNSHARED.apply(request_of(report)).replace(
        source=shown(absolute(report.source)),
        output=shown(output.folder.parent),
        name=f"{output.folder.name.removesuffix(f'-{report.target}')}-unshared",
        target=report.target,
        overwrite=True,
    )
