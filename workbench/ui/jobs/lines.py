"""The steps and progress of the running job, a slim line for each that waits, and nothing when there is none."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QSizePolicy, QVBoxLayout, QWidget

from workbench.base.events import Progress
from workbench.records.report import progress as words
from workbench.ui.jobs.board import Entry, JobBoard
from workbench.ui.jobs.single_click import ignore_second_click
from workbench.ui.jobs.steps import StepRow
from workbench.ui.widgets import ElidedLabel, button, label, named, show_text

_MOST_LINES = 4
_TITLE_WIDTH = 221
"""So that the steps start where the centre pane does."""
_BAR_STEPS = 1000


class JobLine(QWidget):
    def __init__(self, entry: Entry, board: JobBoard) -> None:
        super().__init__()
        title, self.activity = ElidedLabel("heading"), ElidedLabel("muted")
        title.setText(entry.title)
        title.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        title.setFixedWidth(_TITLE_WIDTH)
        self.steps = named(StepRow(), f"Steps of {entry.title}")
        self.bar = named(QProgressBar(textVisible=False), f"Progress of {entry.title}")
        self.bar.setFixedSize(_TITLE_WIDTH, 8)
        self.time_left, self.costs = label(), label(role="muted")
        self.cancel = named(button(entry.stop_label, lambda: board.cancel(entry)), f"{entry.stop_label} {entry.title}")
        ignore_second_click(self.cancel)
        self.cancel.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or a space after that click would cancel

        self._waiting = label("Waiting", "muted")
        text = QVBoxLayout()
        text.setSpacing(3)
        for first, *wide, last in (
            (title, self._waiting, self.steps, self.time_left),
            (self.bar, self.activity, self.costs),
        ):
            row = QHBoxLayout()
            row.setSpacing(8)
            row.addWidget(first)
            for each in wide:
                row.addWidget(each, 1)
            row.addWidget(last)
            text.addLayout(row)
        whole = QHBoxLayout(self)
        whole.setContentsMargins(0, 2, 0, 2)
        whole.setSpacing(16)
        whole.addLayout(text, 1)
        whole.addWidget(self.cancel)
        self._details = (self.steps, self.time_left, self.bar, self.activity, self.costs)
        for each in self._details:
            each.hide()

    def show_progress(self, progress: Progress) -> None:
        if not self._waiting.isHidden():
            self._waiting.hide()
            for each in self._details:
                each.show()
        share = words.share_done(progress)
        self.bar.setMaximum(0 if share is None else _BAR_STEPS)
        self.bar.setValue(round((share or 0) * _BAR_STEPS))
        self.steps.show_steps(progress.steps)
        self.activity.setText(words.activity(progress))
        self.costs.setText(words.costs(progress))
        self.time_left.setText(words.time_left(progress).capitalize())


class JobLines(QWidget):
    def __init__(self, board: JobBoard) -> None:
        super().__init__()
        self._board = board
        self.lines: dict[Entry, JobLine] = {}
        self._more = label(role="muted")
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(10, 8, 10, 2)
        self._column.setSpacing(2)
        self._column.addWidget(self._more)
        board.added.connect(self._follow)
        board.finished.connect(self._follow)
        board.updated.connect(self._show_progress)
        self.hide()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(0, 2, self.width(), 1, self.palette().mid())

    def _show_progress(self, entry: Entry) -> None:
        if entry in self.lines and entry.progress:
            self.lines[entry].show_progress(entry.progress)

    def _follow(self) -> None:
        entries = list(self._board.unfinished)
        for entry in self.lines.keys() - set(entries):
            line = self.lines.pop(entry)
            line.hide()
            line.deleteLater()
        for entry in entries[:_MOST_LINES]:
            if entry not in self.lines:
                self.lines[entry] = JobLine(entry, self._board)
                self._column.insertWidget(self._column.count() - 1, self.lines[entry])
        hidden = len(entries) - _MOST_LINES
        show_text(self._more, f"{hidden:,} more are waiting." if hidden > 0 else "")
        self.setVisible(bool(entries))
