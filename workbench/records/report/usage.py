"""The lines of Python that open an output. They hold a slot for each file, so that they follow the folder."""

from collections.abc import Callable

_MARK = "\0"
"""Neither a file's name nor Python source can hold it."""


def file_slot(name: str) -> str:
    """`name` is relative to the output's folder."""
    return f"{_MARK}{name}{_MARK}"


def fill_slots(template: str, text_for: Callable[[str], str]) -> str:
    pieces = template.split(_MARK)
    pieces[1::2] = map(text_for, pieces[1::2])
    return "".join(pieces)
