"""What work tells while it runs. Events come one at a time, from the work's own threads."""

from typing import Literal

from msgspec import Struct

Stage = Literal["open", "edit", "fit", "quantize", "compile", "verify", "publish"]


class Progress(Struct, frozen=True):
    """Sent when a stage starts, and a few times a second. `memory` is the workers' resident bytes."""

    stage: Stage
    detail: str
    bytes_written: int
    seconds: float
    memory: int


class Notice(Struct, frozen=True):
    text: str
