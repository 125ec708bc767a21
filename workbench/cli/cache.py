"""`workbench cache`."""

import click

from workbench.app.cache import cache_status, clear_cache, set_cache_limit
from workbench.base.files import format_bytes
from workbench.cli.terminal import say


@click.command("cache")
@click.option("--clear", is_flag=True, help="Delete them.")
@click.option(
    "--limit", type=float, metavar="GIB", help="Keep at most this much work from now on. 0 turns the cache off."
)
def cache_command(clear: bool, limit: float | None) -> None:
    """Show the work that later jobs reuse, and the details that are kept of your samples."""
    if limit is not None:
        set_cache_limit(limit)
    lines = [f"Freed {format_bytes(clear_cache())}."] if clear else str(cache_status()).splitlines()
    for line in lines:
        say(line)
