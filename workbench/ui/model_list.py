"""The opened models. A GenAI folder unfolds into its parts."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from workbench.ui.opened import Opened
from workbench.ui.widgets import button, label, tooltip
from workbench.ui.workspace import Workspace


class ModelList(QWidget):
    open_requested = Signal()
    close_requested = Signal()
    compile_all_requested = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._rows: dict[Opened, QTreeWidgetItem] = {}
        self._tree = QTreeWidget()
        self._tree.setAccessibleName("Opened models")
        self._tree.setHeaderHidden(True)
        self._tree.setIndentation(14)
        self._tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._tree.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        close = QAction("Close", self._tree, shortcutContext=Qt.ShortcutContext.WidgetShortcut)
        close.setShortcut(QKeySequence.StandardKey.Delete)
        self._tree.addAction(close)
        self._compile_all = button("Compile all", self.compile_all_requested.emit)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(10, 10, 4, 4)
        layout.addWidget(label("Models", "heading"))
        layout.addWidget(self._tree)
        layout.addWidget(self._compile_all)
        layout.addWidget(button("Open…", self.open_requested.emit))

        close.triggered.connect(self.close_requested)
        self._tree.currentItemChanged.connect(self._choose)
        workspace.listed.connect(self._fill)
        workspace.selected.connect(self._mark_current)
        self._fill()

    def _fill(self) -> None:
        models = self._workspace.models
        with QSignalBlocker(self._tree):
            self._tree.clear()
            self._rows = {}
            for model in models:
                self._tree.addTopLevelItem(row := self._row(model))
                row.addChildren([self._row(part) for part in model.parts])
            self._tree.expandAll()
        self._tree.setRootIsDecorated(any(model.parts for model in models))
        self._compile_all.setVisible(len(models) > 1)
        self._mark_current()

    def _row(self, model: Opened) -> QTreeWidgetItem:
        self._rows[model] = row = QTreeWidgetItem([model.title])
        row.setToolTip(0, tooltip(model.path))
        return row

    def _mark_current(self) -> None:
        if (current := self._workspace.current) and current in self._rows:
            with QSignalBlocker(self._tree):
                self._tree.setCurrentItem(self._rows[current])

    def _choose(self, chosen: QTreeWidgetItem) -> None:
        self._workspace.select(next((model for model, row in self._rows.items() if row is chosen), None))
