"""What Ultralytics' exporter writes into a model's metadata: Python's literals, as text."""

import ast
from collections.abc import Mapping
from typing import Any, NamedTuple

_LONGEST_LITERAL = 2**20


class Ultralytics(NamedTuple):
    task: str
    """Empty for YOLOv5, which writes only its stride and names."""
    size: tuple[int, ...]
    """Height and width, or empty."""
    names: dict[int, str]
    head: str
    end_to_end: bool
    """Whether each row of the output is a finished detection: its corners, score and class."""


def read_ultralytics(metadata: Mapping[str, str]) -> Ultralytics | None:
    names, size = _names(_literal(metadata, "names")), _size(_literal(metadata, "imgsz"))
    if not (names or size):
        return None
    arguments = _literal(metadata, "args")
    has_nms = isinstance(arguments, dict) and arguments.get("nms") is True
    head = metadata.get("head", "")
    if not head and "rtdetr" in metadata.get("description", "").lower().replace("-", ""):
        head = "RTDETRDecoder"  # older releases do not name the head
    task = metadata.get("task", "detect" if size and names else "")
    return Ultralytics(task, size, names, head, has_nms or _literal(metadata, "end2end") is True)


def _literal(metadata: Mapping[str, str], key: str) -> Any:
    text = metadata.get(key, "")
    if not text or len(text) > _LONGEST_LITERAL:
        return None
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None


def _names(found: Any) -> dict[int, str]:
    if isinstance(found, list):
        found = dict(enumerate(found))
    if not isinstance(found, dict):
        return {}
    return {int(index): str(name) for index, name in found.items() if str(index).isdecimal()}


def _size(found: Any) -> tuple[int, ...]:
    sides = found if isinstance(found, list | tuple) else [found]
    if len(sides) in (1, 2) and all(type(side) is int and side > 0 for side in sides):
        return sides[0], sides[-1]
    return ()
