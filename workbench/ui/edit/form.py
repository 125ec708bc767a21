"""One step's parameters, as fields made from their types."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QComboBox, QGridLayout, QLineEdit, QVBoxLayout, QWidget

from workbench.base.errors import UsageError
from workbench.graph.model.description import Description
from workbench.graph.steps.catalogue import KINDS, PLACES
from workbench.graph.steps.parameters import Parameter, parameters_of
from workbench.graph.steps.spec import Step
from workbench.graph.steps.syntax import format_spec, parse_spec
from workbench.ui.widgets import button, label, tooltip

_TYPING_PAUSE_MS = 400
_INTRODUCTION = (
    "Add steps so that the model takes what your app has, such as camera pixels, and gives what it needs, such as "
    "the five best labels or one embedding.\n\nThe original file stays as it is."
)
_JOINING = "Tensors of the same name are connected. Where no name matches, the first output feeds the first input."


class StepForm(QWidget):
    """Made for one step, and replaced when another is chosen."""

    edited = Signal(str, str)
    """The step's new spec, and the key of the field that changed."""
    pick_requested = Signal()
    browse_requested = Signal()

    def __init__(self, step: Step | None) -> None:
        super().__init__()
        self._step = step
        self._name = ""
        self._typed_in = ""
        self._parameters: list[Parameter] = []
        self._fields: dict[str, QLineEdit | QComboBox] = {}
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._pause.timeout.connect(self._announce)
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(12, 10, 12, 10)
        if step is None:
            self._introduce("Build on this model", _INTRODUCTION)
        elif step.is_file:
            self._introduce(f"Join {Path(step.spec).name} {PLACES[step.side]} the model", _JOINING)
            path = QLineEdit(step.spec, readOnly=True)
            path.setAccessibleName("The joined file")
            self._column.addWidget(path)
            browse = button("Choose another…", self.browse_requested.emit)
            self._column.addWidget(browse, alignment=Qt.AlignmentFlag.AlignLeft)
        else:
            self._add_fields(step)
        self._column.addStretch(1)

    @property
    def takes_inner_tensor(self) -> bool:
        return any(parameter.names == "inner" for parameter in self._parameters)

    @property
    def controls(self) -> list[QWidget]:
        """In the order shown."""
        children = self.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
        return [child for child in children if child.focusPolicy() & Qt.FocusPolicy.TabFocus]

    def value(self, key: str) -> str:
        field = self._fields[key]
        if isinstance(field, QLineEdit):
            return field.text().strip()
        return field.currentText().strip() if field.isEditable() else field.currentData() or ""

    def set_tensor(self, name: str) -> None:
        field = self._fields["on"]
        assert isinstance(field, QLineEdit)
        field.setText(name)
        self._changed("on")
        self.finish_typing()

    def suggest(self, model: Description) -> None:
        """Offer the names of the model that this step is applied to."""
        for parameter in self._parameters:
            field = self._fields[parameter.key]
            if self._step and parameter.names and isinstance(field, QComboBox):
                is_output = parameter.names == "ends" and self._step.side == "post"
                tensors = model.outputs if is_output else model.inputs
                if not (field.hasFocus() and field.count()):
                    _offer(field, [tensor.name for tensor in tensors])

    def show_values(self, values: Mapping[str, str]) -> None:
        """What the blank fields come to."""
        for parameter in self._parameters:
            field, value = self._fields[parameter.key], values.get(parameter.key, "")
            line = field.lineEdit() if isinstance(field, QComboBox) else field
            if line:
                line.setPlaceholderText(
                    "Required" if parameter.required else value or parameter.default or parameter.unset
                )
            elif isinstance(field, QComboBox) and field.itemData(0) == "":
                words = None if field.currentIndex() else parameter.choices.get(value)
                field.setItemText(0, f"{parameter.unset}: {words}" if words else parameter.unset)

    def focus_missing_value(self) -> None:
        if key := next((each.key for each in self._parameters if each.required and not self.value(each.key)), None):
            self._fields[key].setFocus()

    def finish_typing(self) -> None:
        if self._pause.isActive():
            self._pause.stop()
            self._announce()

    def _introduce(self, title: str, text: str) -> None:
        self._column.addWidget(label(title, "heading", wrap=True))
        self._column.addWidget(label(text, "muted", wrap=True))

    def _add_fields(self, step: Step) -> None:
        try:
            self._name, values = parse_spec(step.spec)
        except UsageError:
            self._name, values = parse_spec(step.spec.partition(":")[0])
        kind = KINDS.get(self._name)
        if kind is None:
            self._introduce("Unknown step", "Remove it, or switch it off.")
            return
        self._introduce(f"{kind.name}, {PLACES[step.side]} the model", kind.help())
        self._parameters = parameters_of(kind)
        rows = QGridLayout()
        rows.setColumnStretch(1, 1)
        rows.setVerticalSpacing(2)
        rows.setHorizontalSpacing(10)
        rows.setContentsMargins(0, 6, 0, 0)
        self._column.addLayout(rows)
        for parameter in self._parameters:
            field = self._fields[parameter.key] = self._field(parameter, values.get(parameter.key, ""))
            field.setObjectName(parameter.key)
            field.setAccessibleName(parameter.label)
            field.setAccessibleDescription(parameter.help)
            field.setToolTip(tooltip(f"{parameter.key}: give {parameter.expects}."))
            row = rows.rowCount()
            rows.addWidget(label(parameter.label), row, 0)
            rows.addWidget(field, row, 1)
            if parameter.names == "inner":
                rows.addWidget(button("Pick in the graph…", self.pick_requested.emit), rows.rowCount(), 1)
            hint = label(parameter.help, "muted", wrap=True)
            hint.setContentsMargins(0, 0, 0, 6)
            rows.addWidget(hint, rows.rowCount(), 0, 1, 2)
        self.show_values({})

    def _field(self, parameter: Parameter, text: str) -> QLineEdit | QComboBox:
        def changed() -> None:
            self._changed(parameter.key)

        if parameter.choices:
            box = _ComboBox()
            box.setPlaceholderText("Choose…")
            if not (parameter.default or parameter.required):
                box.addItem(parameter.unset, "")
            for choice, words in parameter.choices.items():
                box.addItem(words, choice)
            box.setCurrentIndex(box.findData(text.lower() or parameter.default))
            box.activated.connect(changed)
            box.activated.connect(self.finish_typing)
            return box
        line = QLineEdit()
        field: QLineEdit | QComboBox = line
        if parameter.names in ("ends", "inputs"):
            field = _ComboBox()
            field.setLineEdit(line)
            field.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
            field.setCompleter(None)  # type: ignore[arg-type]  # it would finish a name that starts another
            field.activated.connect(self.finish_typing)
        line.setText(text)
        typed = field.editTextChanged if isinstance(field, QComboBox) else line.textEdited
        typed.connect(changed)
        line.editingFinished.connect(self.finish_typing)
        return field

    def _changed(self, key: str) -> None:
        self._typed_in = key
        self._pause.start()

    def _announce(self) -> None:
        given = {
            each.key: self.value(each.key)
            for each in self._parameters
            if self.value(each.key) not in ("", each.default)
        }
        self.edited.emit(format_spec(self._name, given), self._typed_in)


class _ComboBox(QComboBox):
    def __init__(self) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the form must not change the step


def _offer(box: QComboBox, names: list[str]) -> None:
    if names == [box.itemText(row) for row in range(box.count())]:
        return
    text = box.currentText()
    box.blockSignals(True)
    box.clear()
    box.addItems(names)
    box.setCurrentIndex(box.findText(text))
    box.setEditText(text)
    box.blockSignals(False)
