"""What a task is, and its form on the pipe."""

import base64
import io
import json
import os
import pickle
from pathlib import Path, PurePath
from typing import Any, ClassVar, Generic, TypeVar

R = TypeVar("R")

END_OF_LOG = b"\x1eend of task\n"
"""The child prints it after each call, so that the parent knows when it has read all that the task printed."""

_PROTOCOL = 4


class Task(Generic[R]):
    """Subclass it as a frozen dataclass of the arguments. `R` is the result."""

    handler: ClassVar[str]
    """`MODULE.FUNCTION(channel, task)`, under `workbench.worker.tasks` unless the module's name is given whole."""


def encode_message(kind: str, body: object) -> bytes:
    """One line. The JSON around it tells a message from whatever else an interpreter prints."""
    buffer = io.BytesIO()
    _Pickler(buffer, _PROTOCOL).dump(body)
    return json.dumps([kind, base64.b64encode(buffer.getvalue()).decode()]).encode() + b"\n"


def parse_message(line: bytes) -> tuple[str, Any] | None:
    """None for a line that something else printed, such as an interpreter's start-up hook."""
    try:
        kind, body = json.loads(line)
        return kind, pickle.loads(base64.b64decode(body, validate=True))
    except Exception:
        return None


def _path(text: str) -> Path:
    return Path(text)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # pathlib's classes moved in Python 3.13, and the two ends may be different Pythons.
        return (_path, (os.fspath(value),)) if isinstance(value, PurePath) else NotImplemented
