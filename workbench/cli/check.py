"""`workbench check`."""

import click

from workbench.cli.jobs import terminal_context
from workbench.cli.result import say_section
from workbench.cli.terminal import say_json
from workbench.jobs.outputs import open_output
from workbench.records.report.verification import device_check_section


@click.command("check")
@click.argument("output")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one line.")
def check_command(output: str, as_json: bool) -> int:
    """Run an output's stored samples on this machine, compare and time them, and write that into its report."""
    from workbench.jobs.evaluation.checking import run_check

    with terminal_context("check") as context:
        found = run_check(context, open_output(output))
    if as_json:
        say_json(found)
    else:
        say_section(device_check_section(found), colour="green" if found.status == "passed" else "red")
    return int(found.status != "passed")
