"""What a model is: its facts, its operators, and its signature before and after the edits."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import (
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QHeaderView,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from workbench.app.workspace.model import OpenModel
from workbench.app.workspace.reading import Reading
from workbench.graph.model.description import Description
from workbench.graph.model.facts import cache_text, facts
from workbench.records.request.wording import naming_controls
from workbench.ui.signature import SignatureView
from workbench.ui.widgets import ElidedLabel, label, set_role

_HEIGHT_TO_STACK = 600


class Overview(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._shown: Reading | None = None
        self._title = ElidedLabel("title")
        self._path = ElidedLabel("muted")
        self.message = label(wrap=True)
        self._facts_card = QFrame()
        self._facts_card.setProperty("role", "card")
        self._facts = QFormLayout(self._facts_card)
        self._facts.setContentsMargins(14, 10, 14, 10)
        self._facts.setVerticalSpacing(4)
        self._facts.setHorizontalSpacing(16)
        self.before, self.after = SignatureView(), SignatureView()
        self.after.setAccessibleName("Inputs and outputs after the edits")
        self._before_title = label(role="heading")
        self._after_box = _titled(label("After the edits", "heading"), self.after)
        self._operators = _operator_table()
        self._operator_box = _titled(label("Operators", "heading"), self._operators)
        self._operator_box.setMaximumWidth(230)

        self._tables = QWidget()
        self._arrangement = tables = QHBoxLayout(self._tables)
        tables.setContentsMargins(0, 12, 0, 0)
        tables.setSpacing(8)
        tables.addWidget(_titled(self._before_title, self.before), 3)
        tables.addWidget(self._after_box, 3)
        tables.addWidget(self._operator_box, 2)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(12, 10, 4, 4)
        layout.setSpacing(0)
        self.message.setContentsMargins(0, 6, 0, 0)
        for widget in (self._title, self._path, self.message):
            layout.addWidget(widget)
        layout.addSpacing(10)
        layout.addWidget(self._facts_card)
        layout.addWidget(self._tables, 1)
        layout.addStretch()

    def show_model(self, model: OpenModel) -> None:
        self._title.setText(model.title)
        self._path.setText(model.request.source)
        reading = model.reading
        if reading == self._shown:
            return
        self._shown = reading
        original, edited = reading.original, reading.edited
        self._show_message(reading)
        for widget in (self._facts_card, self._tables):
            widget.setVisible(original is not None)
        while self._facts.rowCount():
            self._facts.removeRow(0)
        if original is None:
            return
        for name, text in facts(original):
            value = ElidedLabel()
            self._facts.addRow(label(name, "muted"), value)
            value.setText(text)
        differs = edited is not None and (edited.inputs, edited.outputs) != (original.inputs, original.outputs)
        self._before_title.setText("Original" if differs else "Inputs and outputs")
        self._after_box.setVisible(differs)
        self._operator_box.setVisible(not differs)
        self.before.show_signature(original)
        self.after.show_signature(edited if differs else None)
        self._show_operators(original)
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """Side by side, two signatures have to shorten their shapes; so they are stacked where there is room."""
        stacked = not self._after_box.isHidden() and self.height() >= _HEIGHT_TO_STACK
        direction = QHBoxLayout.Direction
        self._arrangement.setDirection(direction.TopToBottom if stacked else direction.LeftToRight)

    def _show_message(self, reading: Reading) -> None:
        original, edited = reading.original, reading.edited
        if reading.error:
            text, role = naming_controls(f"{reading.error.message}\n{reading.error.advice}"), "error"
        elif original is None:
            text, role = "Reading the graph…", "muted"
        elif edited and edited.steps.warnings:
            remedy = ["The Edit tab proposes the steps."] if edited.steps.proposed else []
            text, role = " ".join([*edited.steps.warnings, *remedy]), "warning"
        elif original.cache and edited and not edited.cache:
            text, role = f"The KV cache goes away: {cache_text(original.cache)}.", "good"
        elif reading.part:
            text, role = f"These figures are of {reading.part} alone. Each model is listed under Parts.", "muted"
        else:
            text, role = "", ""
        self.message.setText(text)
        self.message.setVisible(bool(text))
        set_role(self.message, role)

    def _show_operators(self, description: Description) -> None:
        self._operators.clear()
        for operator, count in description.operators.items():
            row = QTreeWidgetItem(self._operators, [operator, f"{count:,}"])
            row.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)


def _operator_table() -> QTreeWidget:
    table = QTreeWidget()
    table.setAccessibleName("Operators")
    table.setHeaderLabels(["Operator", "Nodes"])
    table.setRootIsDecorated(False)
    table.header().setStretchLastSection(False)
    table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    table.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
    return table


def _titled(title: QWidget, content: QWidget) -> QWidget:
    box = QWidget()
    layout = QVBoxLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    layout.addWidget(title)
    layout.addWidget(content)
    return box
