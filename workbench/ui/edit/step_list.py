"""The steps in order, each with a switch."""

from pathlib import Path

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QDropEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from workbench.graph.steps.catalogue import PLACES
from workbench.graph.steps.spec import Step
from workbench.records.request.edits import EDITS
from workbench.ui.theme import colours
from workbench.ui.widgets import tooltip


class StepList(QListWidget):
    switched = Signal(int, bool)
    dragged = Signal(int, int)

    def __init__(self) -> None:
        super().__init__()
        self._steps: tuple[Step, ...] = ()
        self._failing: int | None = None
        self.setAccessibleName("Steps, in the order applied")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.itemChanged.connect(self._item_changed)

    def show_steps(self, steps: tuple[Step, ...], failing: int | None) -> None:
        """Rows are reused, so the selection stays and a click in progress keeps its row."""
        self._steps, self._failing = steps, failing
        was_blocked = self.blockSignals(True)
        while self.count() > len(steps):
            self.takeItem(self.count() - 1)
        for row, step in enumerate(steps):
            item = self.item(row) if row < self.count() else QListWidgetItem(self)
            what = Path(step.spec).name if step.is_file else step.spec
            brush = QBrush()
            if row == failing:
                what += " (does not fit)"
                brush = QBrush(QColor(colours().error))
            elif not step.enabled:
                brush = QBrush(QColor(colours().muted))
            item.setText(f"{PLACES[step.side].capitalize()}: {what}")
            item.setToolTip(tooltip(f"{EDITS[step.side].flag} {step.spec}"))
            item.setCheckState(Qt.CheckState.Checked if step.enabled else Qt.CheckState.Unchecked)
            item.setForeground(brush)
        self.blockSignals(was_blocked)

    def _item_changed(self, item: QListWidgetItem) -> None:
        self.switched.emit(self.row(item), item.checkState() == Qt.CheckState.Checked)

    def dropEvent(self, event: QDropEvent) -> None:
        item, row = self.currentItem(), self.currentRow()
        super().dropEvent(event)
        self.dragged.emit(row, self.row(item))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.show_steps(self._steps, self._failing)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.count():
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(colours().muted))
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, "No steps yet")
