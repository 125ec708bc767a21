"""`workbench preview`."""

import contextlib
import time
import webbrowser
from typing import Any

import click

from workbench.cli.options import argument_notes, declared_options
from workbench.cli.terminal import say
from workbench.records.request.edits import EDITS, take_edits
from workbench.records.request.request import OPTIONS, TARGET


@click.command("preview")
@click.argument("path")
@declared_options(EDITS.values())
@click.option(TARGET.flag, metavar=TARGET.metavar, help="The target that the edited view is fitted for.")
@click.option(OPTIONS["fit"].flag, is_flag=True, help="Leave the target's rewrites out of the edited view.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def preview_command(path: str, target: str | None, no_fit: bool, no_browser: bool, **values: Any) -> None:
    """Draw a model in the browser, offline. A job's output folder shows what runs where."""
    edits = take_edits(values)
    for note in argument_notes():
        say(f"Note: {note}", colour="yellow", err=True)
    from workbench.app.preview.opening import serve

    with serve(path, edits, target, fit=not no_fit) as preview, contextlib.suppress(KeyboardInterrupt):
        say(preview.url)
        if not no_browser and not webbrowser.open(preview.url):
            say("No browser was found. Open that address in one on this machine.", err=True)
        say("Press Ctrl+C to stop.", err=True)
        while True:
            time.sleep(3600)  # unlike waiting for a lock, this can be interrupted on Windows
