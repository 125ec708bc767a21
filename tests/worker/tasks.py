"""Tasks for a real worker, which only tests send."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from workbench.worker.messages.task import Task


@dataclass(frozen=True)
class Print(Task[None]):
    handler = "tests.worker.tasks.print_lines"
    lines: int


@dataclass(frozen=True)
class LeaveFile(Task[Path]):
    handler = "tests.worker.tasks.leave_file"
    then_go_to: Path


def print_lines(channel, task):
    sys.stderr.write("filler\n" * task.lines + "last words")


def leave_file(channel, task):
    path = Path("left.txt").absolute()
    path.touch()
    os.chdir(task.then_go_to)
    return path
