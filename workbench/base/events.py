"""The events of running work. They come one at a time, from the work's own threads."""

from typing import Literal

from msgspec import Struct

Stage = Literal["open", "edit", "fit", "quantize", "tune", "compile", "verify", "publish"]


class Progress(Struct, frozen=True):
    """Sent when a stage starts, and a few times a second. `memory` is the workers' resident bytes."""

    stage: Stage
    detail: str
    bytes_written: int
    seconds: float
    memory: int
    counting: bool = False
    """Whether `detail` is a running count, as of samples. A log need not keep each one."""


class Notice(Struct, frozen=True):
    text: str
