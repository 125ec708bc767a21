"""`workbench check`."""

import click

from workbench.cli.jobs import terminal_context
from workbench.cli.terminal import say, say_json, say_table
from workbench.jobs.outputs import open_output
from workbench.records.report.outline import device_check_section


@click.command("check")
@click.argument("output")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one line.")
def check_command(output: str, as_json: bool) -> int:
    """Run an output's stored samples on this machine, compare and time them, and write that into its report."""
    from workbench.jobs.evaluation.checking import run_check

    with terminal_context("check") as context:
        found = run_check(context, open_output(output))
    section = device_check_section(found)
    if as_json:
        say_json(found)
    else:
        say(" ".join(section.lines), colour="green" if found.status == "passed" else "red")
        say_table([section.table.headers, *section.table.rows] if section.table else [])
    return int(found.status != "passed")
