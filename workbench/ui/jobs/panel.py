"""The list of jobs, beside the card of the chosen one."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from workbench.ui.jobs.board import Entry, JobBoard
from workbench.ui.jobs.card import JobCard, tone
from workbench.ui.opened import Opened
from workbench.ui.widgets import named, tooltip

_OUTCOMES = {"good": "Done", "warning": "Fallbacks", "error": "Failed", "": "Cancelled"}


class JobsPanel(QWidget):
    def __init__(self, board: JobBoard) -> None:
        super().__init__()
        self._board = board
        self._rows: dict[Entry, QTreeWidgetItem] = {}
        self._list = named(QTreeWidget(), "Jobs")
        self._list.setRootIsDecorated(False)
        self._list.setUniformRowHeights(True)
        self._list.setHeaderLabels(["Job", "State"])
        self._list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._list.setMinimumWidth(180)
        self._list.setMaximumWidth(300)
        self._list.header().setStretchLastSection(False)
        self._list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._list.setColumnWidth(1, self.fontMetrics().horizontalAdvance("Cancelled") + 16)
        self._list.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self._list.addAction(clear := QAction("Clear finished jobs", self))
        self.card = JobCard()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 2, 4, 4)
        layout.addWidget(self._list, 1)
        layout.addWidget(self.card, 2)

        clear.triggered.connect(board.clear_finished)
        self._list.currentItemChanged.connect(self._choose)
        self.card.cancel_requested.connect(board.cancel)
        board.added.connect(self._add)
        board.updated.connect(self._update)
        board.cleared.connect(self._drop_cleared)
        self.hide()

    def show_latest_of(self, model: Opened | None) -> None:
        """Or another model's verdict would stand under this one. A running job stays in view."""
        rows = [row for entry, row in self._rows.items() if entry.model is model]
        if rows and self.card.entry not in self._board.unfinished:
            self._list.setCurrentItem(rows[-1])

    def _add(self, entry: Entry) -> None:
        self._rows[entry] = row = QTreeWidgetItem(self._list, [entry.request.folder_name, "Waiting"])
        row.setToolTip(0, tooltip(f"{entry.request.folder_name}\n{entry.request.source}"))
        if self.card.entry not in self._board.unfinished:
            self._list.setCurrentItem(row)
        self.show()

    def _update(self, entry: Entry) -> None:
        if (row := self._rows.get(entry)) is None:
            return
        state = _OUTCOMES[tone(entry.report)] if entry.report else "Running"
        has_just_started = (row.text(1), state) == ("Waiting", "Running")
        row.setText(1, state)
        if has_just_started and self._list.itemAbove(row) is self._list.currentItem() and not self._list.hasFocus():
            self._list.setCurrentItem(row)  # follow the queue, unless the user is looking through it
        if entry is self.card.entry:
            self.card.show_entry(entry)

    def _choose(self, chosen: QTreeWidgetItem) -> None:
        if entry := next((entry for entry, row in self._rows.items() if row is chosen), None):
            self.card.show_entry(entry)

    def _drop_cleared(self) -> None:
        for entry in self._rows.keys() - set(self._board.entries):
            self._list.takeTopLevelItem(self._list.indexOfTopLevelItem(self._rows.pop(entry)))
        self.setVisible(bool(self._rows))
