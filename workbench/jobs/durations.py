"""What the steps of earlier jobs took on this machine. It is only a guide, so a file that cannot be used is ignored."""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from workbench.base.errors import WorkbenchError
from workbench.base.events import JobStep
from workbench.base.files import absolute, atomic_write, read_small
from workbench.base.input_log import logging_inputs
from workbench.base.settings import home
from workbench.records.request.request import Request
from workbench.stages.tracker import StepTime

_MOST_JOBS = 200
_Stored = dict[str, list[Annotated[float, msgspec.Meta(ge=0, le=1e7)]]]


class Durations:
    """Jobs are alike if they differ at most in their weights, their pre- and post-processing and where they write."""

    def __init__(self, request: Request, steps: Sequence[JobStep]) -> None:
        alike = request.replace(
            output="", name="", overwrite=False, force=False, edits=replace(request.edits, steps=())
        )
        facts = alike.flat(), _size(absolute(request.source)), steps
        self._key = hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()[:24]
        found = _read().get(self._key, [])
        self.earlier = found if len(found) == len(steps) else []
        """The seconds of each step, without the cache. Empty if no such job has run."""

    def keep(self, times: Sequence[StepTime]) -> None:
        seconds = [each.spent + each.saved for each in times]
        if self.earlier:
            seconds = [old if each.saved else each.spent for each, old in zip(times, self.earlier, strict=True)]
        others = [(key, value) for key, value in _read().items() if key != self._key]
        jobs = dict([*others[1 - _MOST_JOBS :], (self._key, [round(each, 2) for each in seconds])])
        with contextlib.suppress(WorkbenchError, OSError), atomic_write(_file()) as file:
            file.write(msgspec.json.encode(jobs))


def _file() -> Path:
    return home() / "durations.json"


def _read() -> _Stored:
    try:
        with logging_inputs():  # the file is no input of the job
            return msgspec.json.decode(read_small(_file()), type=_Stored)
    except (WorkbenchError, ValueError, RecursionError, msgspec.DecodeError):
        return {}


def _size(source: Path) -> int:
    """In MiB. It tells another model at the same path from the same one, trained again."""
    with contextlib.suppress(OSError):
        files = source.glob("*.onnx*") if source.is_dir() else [source]
        return sum(each.stat().st_size for each in files) // 2**20
    return 0
