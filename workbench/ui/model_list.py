"""The open models, each with its parts and its results beneath it."""

from collections.abc import Sequence

from PySide6.QtCore import (
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QSignalBlocker,
    QSize,
    Qt,
    QTimer,
    Signal,
)
from PySide6.QtGui import QAction, QColor, QFont, QKeySequence, QPainter
from PySide6.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from workbench.app.workspace.model import OpenModel
from workbench.app.workspace.result import Result
from workbench.ui.icons import SIDE, paint_icon, tone_icon
from workbench.ui.result.questions import rename
from workbench.ui.theme import colours
from workbench.ui.widgets import button, label, tooltip
from workbench.ui.workspace import QtWorkspace

_SUMMARY, _TONE = Qt.ItemDataRole.AccessibleDescriptionRole, Qt.ItemDataRole.UserRole
_NEWEST_SHOWN = 50
_ICON = Qt.ItemDataRole.UserRole + 1

Index = QModelIndex | QPersistentModelIndex


class ModelList(QWidget):
    open_requested = Signal()
    close_requested = Signal()
    compile_all_requested = Signal()

    def __init__(self, workspace: QtWorkspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.rows: dict[OpenModel | Result, QTreeWidgetItem] = {}
        self._older: dict[OpenModel, QTreeWidgetItem] = {}
        self._unfolded: set[OpenModel] = set()
        self.tree = QTreeWidget()
        self.tree.setAccessibleName("Models and results")
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(14)
        self.tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.tree.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.tree.setItemDelegate(_Rows(self))
        self.tree.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        remove = QAction("Remove from the list", self.tree, shortcutContext=Qt.ShortcutContext.WidgetShortcut)
        remove.setShortcut(QKeySequence.StandardKey.Delete)
        self._rename = QAction("Rename…", self.tree, shortcutContext=Qt.ShortcutContext.WidgetShortcut)
        self._rename.setShortcut(Qt.Key.Key_F2)
        self.tree.addActions([self._rename, remove])
        self.compare = button("Compare results", self._compare, icon="compare")
        self.compare.setToolTip(tooltip("Or choose several results with Ctrl or Shift."))
        self._compile_all = button("Compile all", self.compile_all_requested.emit)
        buttons = QHBoxLayout()
        buttons.addWidget(button("Open…", self.open_requested.emit, icon="folder"))
        buttons.addWidget(self._compile_all)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(10, 10, 4, 4)
        layout.addWidget(label("Models", "heading"))
        layout.addWidget(self.tree)
        layout.addWidget(self.compare)
        layout.addLayout(buttons)

        remove.triggered.connect(self._remove)
        self._rename.triggered.connect(lambda: rename(self, workspace))
        self.tree.itemDoubleClicked.connect(lambda: QTimer.singleShot(0, self, self._rename.trigger))
        self.tree.itemSelectionChanged.connect(self._choose)
        workspace.listed.connect(self._fill)
        workspace.refreshed.connect(self._describe)
        workspace.selected.connect(self._mark_selection)
        self._fill()

    def _remove(self) -> None:
        if self._workspace.results:
            self._workspace.forget_results()
        else:
            self.close_requested.emit()

    def _fill(self) -> None:
        models, scrolled = self._workspace.models, self.tree.verticalScrollBar().value()
        with QSignalBlocker(self.tree):
            self.tree.clear()
            self.rows, self._older = {}, {}
            self.tree.addTopLevelItems([self._model_row(model) for model in models])
            self.tree.expandAll()
        self.tree.setRootIsDecorated(len(self.rows) > len(models))
        self.tree.verticalScrollBar().setValue(scrolled)
        self._compile_all.setVisible(len(models) > 1)
        self._mark_selection()

    def _model_row(self, model: OpenModel) -> QTreeWidgetItem:
        self.rows[model] = row = QTreeWidgetItem([model.title])
        row.setToolTip(0, tooltip(model.path))
        row.setData(0, _ICON, "folder" if model.parts else "model")
        results = self._workspace.state.results_of(model)
        listed = results if model in self._unfolded else results[:_NEWEST_SHOWN]
        for result, title in zip(listed, self._workspace.state.titles_of(model, listed), strict=True):
            self.rows[result] = QTreeWidgetItem(row, [title])
        self._describe(listed)
        if older := len(results) - len(listed):
            self._older[model] = QTreeWidgetItem(row, [f"Show {older:,} older…"])
        if model.parts:
            parts = QTreeWidgetItem(row, ["Parts"])
            parts.setFlags(Qt.ItemFlag.ItemIsEnabled)
            parts.setToolTip(0, tooltip("The models in this folder. Each can be looked at and compiled alone."))
            parts.addChildren([self._model_row(part) for part in model.parts])
        return row

    def _describe(self, results: Sequence[Result]) -> None:
        for result in results:
            if row := self.rows.get(result):
                summary = "Moved or deleted" if result.is_missing else result.summary
                row.setData(0, _SUMMARY, summary)
                row.setData(0, _TONE, "" if result.is_missing else result.tone)
                lines = row.text(0), summary, result.created[:16].replace("T", " "), result.folder
                row.setToolTip(0, tooltip("\n".join(filter(None, lines))))

    def _mark_selection(self) -> None:
        workspace = self._workspace
        chosen: Sequence[OpenModel | Result | None] = workspace.results or [workspace.current]
        rows = [self.rows[each] for each in chosen if each and each in self.rows]
        if set(map(id, rows)) != set(map(id, self.tree.selectedItems())):
            with QSignalBlocker(self.tree):
                self.tree.clearSelection()
                for row in reversed(rows):
                    self.tree.setCurrentItem(row, 0, QItemSelectionModel.SelectionFlag.Select)
        self._rename.setEnabled(len(workspace.results) == 1)
        self.compare.setVisible(
            workspace.current is not None and len(workspace.state.results_of(workspace.current)) > 1
        )

    def _choose(self) -> None:
        workspace, selected = self._workspace, set(map(id, self.tree.selectedItems()))
        if model := next((model for model, row in self._older.items() if id(row) in selected), None):
            self._unfolded.add(model)
            QTimer.singleShot(0, self, self._fill)  # the tree is still handling the click on that row
            return
        chosen = [each for each, row in self.rows.items() if id(row) in selected]
        if results := [each for each in chosen if isinstance(each, Result)]:
            workspace.select(workspace.state.model_at(results[0].model), results)
        elif models := [each for each in chosen if isinstance(each, OpenModel)]:
            workspace.select(models[0])

    def _compare(self) -> None:
        if model := self._workspace.current:
            results = [each for each in self._workspace.state.results_of(model) if not each.is_missing]
            self._workspace.select(model, results)


class _Rows(QStyledItemDelegate):
    """A model is an icon and its name. A result is its tone's icon, its title, and its figures below."""

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        lines = 1 if index.data(_SUMMARY) is None else 2
        return QSize(1, lines * option.fontMetrics.height() + 10)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        QApplication.style().drawPrimitive(QStyle.PrimitiveElement.PE_PanelItemViewItem, option, painter, option.widget)
        theme, summary, line = colours(), index.data(_SUMMARY), option.fontMetrics.height()
        icon, colour = (index.data(_ICON), "muted") if summary is None else tone_icon(index.data(_TONE))
        box = option.rect.adjusted(2, 5, -2, -5)
        painter.save()
        if icon:
            paint_icon(painter, QRect(box.left(), box.top() + (line - SIDE) // 2, SIDE, SIDE), icon, colour)
            box.adjust(SIDE + 5, 0, 0, 0)
        font = QFont(option.font)
        font.setBold(not index.parent().isValid())
        painter.setFont(font)
        metrics = painter.fontMetrics()
        painter.setPen(QColor(theme.text if icon else theme.muted))
        # Titles tend to differ at their end.
        painter.drawText(box, 0, metrics.elidedText(index.data(), Qt.TextElideMode.ElideMiddle, box.width()))
        if summary:
            font.setPointSizeF(font.pointSizeF() * 0.92)
            painter.setFont(font)
            painter.setPen(QColor(theme.muted))
            figures = painter.fontMetrics().elidedText(summary, Qt.TextElideMode.ElideRight, box.width())
            painter.drawText(box.adjusted(0, line + 1, 0, 2), 0, figures)
        painter.restore()
