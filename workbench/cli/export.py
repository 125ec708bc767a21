"""`workbench export`."""

import click

from workbench.base.files import format_bytes
from workbench.base.wording import counted
from workbench.cli.jobs import terminal_context
from workbench.cli.terminal import say, say_json
from workbench.jobs.outputs import open_output
from workbench.jobs.shipping import export_shipped


@click.command("export")
@click.argument("output")
@click.option("-o", "--output", "destination", required=True, metavar="FOLDER|FILE.zip", help="Where to write them.")
@click.option("--overwrite", is_flag=True, help="Replace a zip of that name.")
@click.option("--programs", is_flag=True, help="Add the README, the loaders and the sample programs, for a developer.")
@click.option("--json", "as_json", is_flag=True, help="Print what was written as one line.")
def export_command(output: str, destination: str, overwrite: bool, programs: bool, as_json: bool) -> None:
    """Write only the files of an output that an app ships, as a folder or a zip."""
    with terminal_context("export") as context:
        done = export_shipped(context, open_output(output), destination, overwrite=overwrite, programs=programs)
    for note in done.notes:
        say(f"Note: {note}", colour="yellow", err=True)
    if as_json:
        say_json(done)
    else:
        say(f"Wrote {done.path}: {counted(len(done.files), 'file')}, {format_bytes(done.bytes)}")
