"""A reason why a job cannot work, with the setting that removes it."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from workbench.base.errors import WorkbenchError

Subject = Literal["model", "config", "target", "dims", "lengths", "quantize", "samples", "output", "advanced"]


@dataclass(frozen=True)
class Obstacle:
    subject: Subject
    error: WorkbenchError
    part: str = ""
    """The part of a GenAI folder whose target is at fault."""


class Obstacles(list[Obstacle]):
    def add(self, subject: Subject, error: WorkbenchError | None, part: str = "") -> None:
        if error:
            self.append(Obstacle(subject, error, part))

    @contextlib.contextmanager
    def about(self, subject: Subject, part: str = "") -> Iterator[None]:
        """Collect what a rule raises, so that the next rule is still applied."""
        try:
            yield
        except WorkbenchError as error:
            self.add(subject, error, part)


def refuse(obstacles: Iterable[Obstacle]) -> None:
    for obstacle in obstacles:
        raise obstacle.error
