"""`workbench cache`."""

import click

from workbench.app.cache import clear_cache
from workbench.base.files import bytes_in, format_bytes, shown
from workbench.cli.terminal import say
from workbench.plans.chat.kept_chunks import chunks_folder, kept_chunk_bytes
from workbench.records.report.private import private_folder


@click.command("cache")
@click.option("--clear", is_flag=True, help="Delete them.")
def cache_command(clear: bool) -> None:
    """Show the chunks that chat packages resume from, and the details that are kept of your samples."""
    if clear:
        say(f"Freed {format_bytes(clear_cache())}.")
    else:
        say(f"{format_bytes(kept_chunk_bytes())} of chunks are kept in {shown(chunks_folder())}.")
        details = private_folder()
        say(f"{format_bytes(bytes_in(details))} of details on your samples are kept in {shown(details)}.")
