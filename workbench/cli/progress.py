"""Progress on stderr: a live display in a terminal, and a log in a pipe."""

import os
import sys
from typing import Any

from workbench.base.events import JobStep, Notice, Progress
from workbench.cli.terminal import printable, say
from workbench.jobs.events import Event
from workbench.records.report import progress as words

_SECONDS_BETWEEN_COUNTS = 2
_SECONDS_BETWEEN_FRAMES = 0.05
_BAR_WIDTH = 16
_USUAL_WIDTH = 80
# Done, running, waiting, and a bar's full and empty cells. The old Windows console's fonts have all of these.
_MARKS, _ASCII_MARKS = "√►·█░", "+>-#."


class ProgressDisplay:
    def __init__(self, title: str) -> None:
        self._title = title
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._said: Progress | None = None
        self._rows: list[Any] = []

    def show(self, event: Event) -> None:
        if not isinstance(event, Progress):
            self.clear()
            if isinstance(event, Notice):
                say(f"Note: {event.text}", colour="yellow", err=True)
        elif self._is_new(event):
            self._said = event
            if self._is_live:
                self._draw(event)
            else:
                say(f"{self._title}: {words.progress_line(event)}", err=True)

    def clear(self) -> None:
        while self._rows:
            self._rows.pop().close()

    def _is_new(self, progress: Progress) -> bool:
        said = self._said
        if said is None or (said.stage, said.steps) != (progress.stage, progress.steps):
            return True
        if self._is_live:
            return progress.seconds > said.seconds + _SECONDS_BETWEEN_FRAMES
        if said.detail == progress.detail:
            return False
        if said.count and progress.count:
            return progress.seconds > said.seconds + _SECONDS_BETWEEN_COUNTS
        return True

    def _draw(self, progress: Progress) -> None:
        from tqdm import tqdm

        width, marks = _width(), _marks()
        lines = [self._steps_line(progress, marks, width)] if progress.steps else [self._title]
        bar = ""
        if (share := words.share_done(progress)) is not None:
            bar = (marks[3] * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, marks[4]) + " "
        lines.append(f"  {bar}{words.activity(progress)}")
        lines.append("  " + ", ".join(filter(None, [words.costs(progress), words.time_left(progress)])))
        if not self._rows:
            self._rows = [
                tqdm(bar_format="{desc}", leave=False, position=at, ncols=width, nrows=len(lines) + 1)
                for at in range(len(lines))
            ]
        for row, line in zip(self._rows, lines, strict=True):
            row.ncols = width
            row.set_description_str(" ".join(printable(line).splitlines()))

    def _steps_line(self, progress: Progress, marks: str, width: int) -> str:
        def text(step: JobStep) -> str:
            return f"{marks[('done', 'running', 'waiting').index(step.state)]} {step.name}"

        steps = words.shown_steps(progress.steps)
        for most in range(len(steps), 0, -1):
            line = "  ".join(map(text, words.fewer_steps(steps, most)))
            if len(self._title) + 2 + len(line) <= width:
                return f"{self._title}  {line}"
        return line


def _width() -> int:
    """One less than the terminal's, since a full line wraps on Windows."""
    try:
        return (os.get_terminal_size(sys.stderr.fileno()).columns or _USUAL_WIDTH) - 1
    except OSError:
        return _USUAL_WIDTH - 1


def _marks() -> str:
    try:
        _MARKS.encode(sys.stderr.encoding)
    except UnicodeEncodeError:
        return _ASCII_MARKS
    return _MARKS
