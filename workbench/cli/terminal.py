"""Print for people and for programs."""

import json
import re
from collections.abc import Iterable, Sequence

import click
import msgspec

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Control characters in a model's names are spelt out, so that they cannot steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(text: str = "", *, colour: str | None = None, bold: bool = False, err: bool = False, end: bool = True) -> None:
    click.secho(printable(text), fg=colour, bold=bold or None, err=err, nl=end)


def complain(message: str, advice: str) -> None:
    say(f"Error: {message}", colour="red", err=True)
    if advice:
        say(advice, err=True)


def say_json(record: object) -> None:
    """One line of ASCII, which reads the same in any code page."""
    click.echo(json.dumps(msgspec.to_builtins(record)))


def say_table(rows: Iterable[Sequence[str]], indent: str = "  ") -> None:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
