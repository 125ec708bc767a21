"""Find an output's folder from its report."""

from workbench.files import absolute, shown
from workbench.jobs.outputs import name_in_output
from workbench.report.report import Report


def folder_of(report: Report) -> str | None:
    """The folder that the report's `files` are named from. None if the job wrote nothing."""
    if not report.output:
        return report.kept
    return shown(absolute(report.output[: len(report.output) - len(name_in_output(report))]))
