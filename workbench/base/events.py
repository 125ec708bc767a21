"""The events of running work. They come one at a time, from the work's own threads."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Stage = Literal["open", "edit", "fit", "quantize", "tune", "compile", "verify", "publish"]
StepState = Literal["done", "running", "waiting"]


class JobStep(Struct, frozen=True):
    """Steps only go forward. A stage can come again within one, as when a repair compiles during Verify."""

    name: str
    part: str = ""
    """The shape, model or target that it is for, in a job that has several."""
    state: StepState = "waiting"


class Count(Struct, frozen=True):
    """Of the things that are being worked through, such as samples."""

    done: int
    total: int
    """0 if it is unknown."""
    seconds_left: float | None = None
    """Until the count ends, by its rate so far."""


class Progress(Struct, frozen=True):
    """Sent when a stage starts, and a few times a second. `memory` is the workers' resident bytes."""

    stage: Stage
    detail: str
    bytes_written: int
    seconds: float
    memory: int
    steps: tuple[JobStep, ...] = ()
    """A job has only Prepare until it has opened its model. Short work has none."""
    count: Count | None = None
    seconds_left: float | None = None
    """Until the job ends, by what the same job took here before."""


class Notice(Struct, frozen=True):
    text: str


def steps_named(*names: str) -> list[JobStep]:
    return [JobStep(name) for name in names]


def in_part(part: str, steps: Iterable[JobStep]) -> list[JobStep]:
    return [JobStep(each.name, part_name(part, each.part)) for each in steps]


def part_name(*nested: str) -> str:
    return ", ".join(filter(None, nested))
