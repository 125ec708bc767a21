"""`workbench compare`."""

import itertools
import textwrap

import click

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute
from workbench.cli.terminal import complain, say_json, say_table
from workbench.graph.model.finding import unreadable_subfolders
from workbench.jobs.comparing import compare_reports, comparison_rows
from workbench.jobs.outputs import find_outputs, open_output
from workbench.records.report.report import Report

_COLUMN = 44


@click.command("compare")
@click.argument("outputs", nargs=-1, required=True, metavar="OUTPUT...")
@click.option("--json", "as_json", is_flag=True, help="Print the results as one line.")
def compare_command(outputs: tuple[str, ...], as_json: bool) -> int:
    """Set results side by side: the settings that differ, and their figures."""
    reports, errors = [], []
    for path in map(absolute, outputs):
        folders = find_outputs(path) or [path]
        if folders != [path]:
            errors += unreadable_subfolders(path)
        for folder in folders:
            try:
                reports.append(open_output(folder).report)
            except WorkbenchError as error:
                errors.append(error)
    for each in errors:
        complain(each.message, each.advice)
    if reports:
        _say_comparison(reports, as_json)
    return int(bool(errors))


def _say_comparison(reports: list[Report], as_json: bool) -> None:
    results = compare_reports(reports)
    if as_json:
        say_json({"results": results})
        return
    lines: list[tuple[str, ...]] = []
    for row in comparison_rows(reports, results):
        wrapped = [textwrap.wrap(cell, _COLUMN) for cell in (row.name, *row.cells)]
        lines += itertools.zip_longest(*wrapped, fillvalue="")
    say_table(lines, indent="")
