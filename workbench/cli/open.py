"""`workbench [PATH...]`."""

import os
import sys

import click

from workbench.base.errors import WorkbenchError


@click.command("open")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
def open_command(paths: tuple[str, ...]) -> int:
    """Open the window, with these models, folders or recipes."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise WorkbenchError("There is no display for the window.", "Try `workbench demo` or `workbench --help`.")
    try:
        from workbench.ui.app import run_window
    except ImportError as error:
        raise WorkbenchError(
            f"Qt cannot start: {error}.", "Run installer/bootstrap.py: it names the system packages that are missing."
        ) from error
    return run_window(paths)
