"""What a job tells while it runs. Events come one at a time, from the job's own threads."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from workbench.compile.report import Report

Stage = Literal["open", "edit", "fit", "compile", "verify", "publish"]


class Progress(Struct, frozen=True):
    """Sent when a stage starts, and a few times a second. `memory` is the workers' resident bytes."""

    stage: Stage
    detail: str
    bytes_written: int
    seconds: float
    memory: int


class Notice(Struct, frozen=True):
    text: str


class Finished(Struct, frozen=True):
    report: Report
    log: str


Event = Progress | Notice | Finished
Listener = Callable[[Event], object]
