"""One slim line for each running or waiting job, and nothing when there is none."""

from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QVBoxLayout, QWidget

from workbench.records.report.verdict import progress_line
from workbench.ui.jobs.board import Entry, JobBoard
from workbench.ui.widgets import ElidedLabel, button, label, named, show_text

_MOST_LINES = 4


class JobLine(QWidget):
    def __init__(self, entry: Entry, board: JobBoard) -> None:
        super().__init__()
        self._bar = named(QProgressBar(maximum=1, textVisible=False), f"Progress of {entry.title}")
        self._bar.setFixedSize(80, 8)
        title, self.state = ElidedLabel("heading"), ElidedLabel("muted")
        title.setText(entry.title)
        self.state.setText("Waiting")
        self.cancel = named(button(entry.stop_label, lambda: board.cancel(entry)), f"{entry.stop_label} {entry.title}")
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for widget, stretch in ((self._bar, 0), (title, 1), (self.state, 2), (self.cancel, 0)):
            row.addWidget(widget, stretch)

    def show_entry(self, entry: Entry) -> None:
        if entry.progress:
            self._bar.setMaximum(0)
            self.state.setText(progress_line(entry.progress))


class JobLines(QWidget):
    def __init__(self, board: JobBoard) -> None:
        super().__init__()
        self._board = board
        self.lines: dict[Entry, JobLine] = {}
        self._more = label(role="muted")
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(10, 2, 10, 2)
        self._column.setSpacing(2)
        self._column.addWidget(self._more)
        board.added.connect(self._follow)
        board.finished.connect(self._follow)
        board.updated.connect(self._show_progress)
        self.hide()

    def _show_progress(self, entry: Entry) -> None:
        if entry in self.lines:
            self.lines[entry].show_entry(entry)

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
