"""A field for each open dimension. Proposals are filled in, and marked as such."""

import contextlib
import functools

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QRegularExpressionValidator
from PySide6.QtWidgets import QGridLayout, QLabel, QLineEdit, QWidget

from workbench.base.errors import WorkbenchError
from workbench.graph.model.description import Dimension
from workbench.graph.model.dimensions import settle
from workbench.graph.transforms.edits import Edits, Sizes
from workbench.ui.widgets import ElidedLabel, label, set_role, tooltip


class SizeField(QLineEdit):
    """Typing replaces a proposal, wherever the cursor stands in it."""

    is_proposal = False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        types = event.text().isdigit() or event.matches(QKeySequence.StandardKey.Paste)
        if types and self.is_proposal:
            self.selectAll()
        super().keyPressEvent(event)


class DimensionForm(QWidget):
    changed = Signal(object)
    """All the values that the user has typed."""

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, SizeField] = {}
        self._marks: dict[str, QLabel] = {}
        self._dimensions: tuple[Dimension, ...] = ()
        self._given: Sizes = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(4)
        self._grid.setColumnStretch(0, 1)
        self._grid.setColumnMinimumWidth(2, self.fontMetrics().horizontalAdvance("proposed"))

    def show_dimensions(self, dimensions: tuple[Dimension, ...], edits: Edits, *, required: bool) -> None:
        if dimensions != self._dimensions:
            self._rebuild(dimensions)
        self._given, given = edits.sizes, edits.dims
        values = dict(given)
        with contextlib.suppress(WorkbenchError):  # the Overview shows the contradiction
            values = settle(dimensions, given, propose=True)
        for dimension in dimensions:
            name = dimension.name
            field, mark = self.fields[name], self._marks[name]
            text = ",".join(map(str, (values.get(name, ""), *edits.more_sizes.get(name, ()))))
            field.setPlaceholderText(text)
            field.is_proposal = name not in given
            if field.text().rstrip(", ") != text and not (field.hasFocus() and field.isModified()):
                field.setText(text)
            if name in given:
                kind = ""
            elif dimension.formula:
                kind = "follows"
            elif text:
                kind = "proposed"
            else:
                kind = "needed" if required else "open"
            mark.setText(kind)
            mark.setToolTip(tooltip(dimension.formula or dimension.basis))
            field.setAccessibleDescription(kind)
            set_role(mark, "error" if kind == "needed" else "muted")
            set_role(field, "" if name in given else "proposed")

    def _rebuild(self, dimensions: tuple[Dimension, ...]) -> None:
        self._dimensions, self.fields, self._marks = dimensions, {}, {}
        while item := self._grid.takeAt(0):
            if widget := item.widget():
                widget.hide()
                widget.deleteLater()
        for row, dimension in enumerate(dimensions):
            title = ElidedLabel()
            title.setText(dimension.name)
            self.fields[dimension.name] = field = SizeField(readOnly=dimension.formula is not None)
            field.setAccessibleName(f"Dimension {dimension.name}")
            field.setAlignment(Qt.AlignmentFlag.AlignRight)
            field.setFixedWidth(88)
            field.setToolTip("Several sizes, such as 32,128, give a model each.")
            field.setValidator(QRegularExpressionValidator("([0-9]{1,9}(, ?[0-9]{0,9})*)?", field))
            field.textEdited.connect(functools.partial(self.enter, dimension.name))
            field.editingFinished.connect(functools.partial(self._left, field))
            self._marks[dimension.name] = mark = label()
            for column, widget in enumerate((title, field, mark)):
                self._grid.addWidget(widget, row, column)

    def focus_needed(self) -> None:
        if field := next((each for each in self.fields.values() if not (each.text() or each.isReadOnly())), None):
            field.setFocus()

    def enter(self, name: str, text: str) -> None:
        others = {key: value for key, value in self._given.items() if key != name}
        sizes = [int(each) for each in text.replace(",", " ").split()]
        self.changed.emit(others | ({name: sizes} if sizes else {}))

    def _left(self, field: QLineEdit) -> None:
        """An emptied field shows its proposal again."""
        field.setText(field.placeholderText())
