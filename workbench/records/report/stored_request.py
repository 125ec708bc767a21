"""Read back the job that a report records."""

import contextlib

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.records.report.report import Report
from workbench.records.request.request import OPTIONS, Request
from workbench.records.request.storable import storable, unstorable_keys
from workbench.records.request.stored_command import request_in
from workbench.records.request.unused import out_of_scope


def request_of(report: Report) -> Request:
    """The job that made it, without what a file from elsewhere must not decide."""
    return storable(_recorded(report))


def is_chat(report: Report) -> bool:
    """Whether the output is a GenAI folder, or several. It holds without the source too."""
    return report.generates_text and not _recorded(report).package.pipeline


def takes_samples(report: Report) -> bool:
    """Whether samples would have an effect on its job."""
    try:
        return OPTIONS["samples"] not in out_of_scope(request_of(report))
    except WorkbenchError:  # a target that this version lacks
        return False


def left_out_notes(report: Report) -> list[str]:
    """For work that runs the output, and so differs from its job in these options."""
    keys = unstorable_keys(_recorded(report))
    if not keys:
        return []
    return [f"It ran without the job's {', '.join(keys)}: a stored option may neither load code nor write files."]


def _recorded(report: Report) -> Request:
    with contextlib.suppress(WorkbenchError, msgspec.ValidationError):
        if report.request or report.command:
            return Request.from_flat(report.request) if report.request else request_in(report.command)
    return Request(source=report.source, target=report.target)
