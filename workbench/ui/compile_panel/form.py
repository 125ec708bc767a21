"""Controls that each stand for one option, made from its declaration."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QFocusEvent, QStandardItemModel, QWheelEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QListView,
    QPlainTextEdit,
    QSizePolicy,
    QWidget,
)

from workbench.records.request.option import Option
from workbench.records.request.wording import naming_controls
from workbench.ui.path_field import PathField
from workbench.ui.widgets import label, tooltip

_DECIMALS = 4
_WIDEST_LABEL = "Compile memory"


class OptionForm(QWidget):
    changed = Signal(object)
    """The option that the user changed, as {name: value}."""
    approached = Signal()
    """One of its lists got the focus."""

    def __init__(self, headed: Collection[str] = ()) -> None:
        """The `headed` options stand beneath a heading that names them, so they have no label."""
        super().__init__()
        self._headed = headed
        self.controls: dict[str, QWidget] = {}
        self._setters: dict[str, Callable[[Any], object]] = {}
        self._choices: dict[str, list[object]] = {}
        self._rows_of: dict[Option, range] = {}
        self.rows = QFormLayout(self)
        self.rows.setContentsMargins(0, 0, 0, 0)
        self.rows.setVerticalSpacing(5)
        self.rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def show_values(self, value_of: Callable[[str], Any]) -> None:
        for name, show in self._setters.items():
            with QSignalBlocker(self.controls[name]):
                show(value_of(name))

    @property
    def options(self) -> set[Option]:
        return set(self._rows_of)

    def show_only(self, options: Collection[Option]) -> None:
        for option, rows in self._rows_of.items():
            for row in rows:
                self.rows.setRowVisible(row, option in options)

    def hide_choices(self, name: str, values: Collection[object]) -> None:
        box = self.controls[name]
        assert isinstance(box, QComboBox)
        rows, items = box.view(), box.model()
        assert isinstance(rows, QListView) and isinstance(items, QStandardItemModel)
        for row, value in enumerate(self._choices[name]):
            rows.setRowHidden(row, value in values)
            items.item(row).setEnabled(value not in values)  # for the keyboard

    def name_choice(self, name: str, value: object, text: str) -> None:
        box = self.controls[name]
        assert isinstance(box, QComboBox)
        box.setItemText(self._choices[name].index(value), text)

    def add_row(self, title: str, control: QWidget) -> None:
        """The labels of all forms have one width, so that their controls line up. A longer one wraps."""
        name = label(title)
        name.setWordWrap(True)
        name.setFixedWidth(self.fontMetrics().horizontalAdvance(_WIDEST_LABEL) + 2)
        name.setToolTip(tooltip(title))
        name.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        self.rows.addRow(name, control)

    def add_option(self, option: Option) -> None:
        first = self.rows.rowCount()
        self._add_rows(option)
        self._rows_of[option] = range(first, self.rows.rowCount())

    def _add_rows(self, option: Option) -> None:
        if option.choices:
            unset = {None: option.unset} if option.default is None else {}
            self.add_choice(option.name, option.label, {**unset, **option.choices})
        elif option.type is bool:
            self._add_switch(option)
        elif option.type in (int, float):
            self._add_number(option)
        elif option.type is tuple:
            self._add_lines(option)
        elif option.is_path:
            self._add_path(option)
        else:
            self._add_text(option)
        # The help of a switch that is on describes the flag that turns it off.
        help_text = "" if option.default is True else naming_controls(option.help)
        self.controls[option.name].setToolTip(tooltip(option.hint or help_text))

    def add_choice(self, name: str, title: str, choices: Mapping[Any, str]) -> None:
        box = _Choice()
        box.focused.connect(self.approached)
        box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        for text in choices.values():
            box.addItem(text)
        values = self._choices[name] = list(choices)
        box.currentIndexChanged.connect(lambda index: self._tell(name, values[index]))
        rows = {value: row for row, value in enumerate(values)}
        self._add(name, title, box, lambda value: box.setCurrentIndex(rows.get(value, -1)))

    def _add_switch(self, option: Option) -> None:
        box = QCheckBox(option.label)
        box.toggled.connect(lambda checked: self._tell(option.name, checked))
        self._add(option.name, "", box, box.setChecked)

    def _add_text(self, option: Option) -> None:
        line = QLineEdit(placeholderText=option.unset)
        line.textEdited.connect(lambda text: self._tell(option.name, text or None))

        def show(text: str | None) -> None:
            if line.text() != (text or ""):  # setting the text moves the cursor
                line.setText(text or "")

        self._add(option.name, option.label, line, show)

    def _add_lines(self, option: Option) -> None:
        box = QPlainTextEdit(placeholderText=option.unset, tabChangesFocus=True)
        box.setAccessibleName(option.label)
        box.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        box.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 12)

        def lines() -> tuple[str, ...]:
            return tuple(filter(None, map(str.strip, box.toPlainText().splitlines())))

        def show(given: tuple[str, ...]) -> None:
            if given != lines():
                box.setPlainText("\n".join(given))

        box.textChanged.connect(lambda: self._tell(option.name, lines()))
        title = label(option.label)
        title.setBuddy(box)
        self.rows.addRow(title)
        self._add(option.name, "", box, show)

    def _add_number(self, option: Option) -> None:
        """Where it may be None, the value below the least stands for that."""
        limits = option.limits
        is_fraction = option.type is float and (limits.le == 1 or bool(option.default))
        step = 0.01 if is_fraction else 1
        least = limits.ge if limits.ge is not None else (limits.gt or 0) + step
        most = limits.le if limits.le is not None else (limits.lt or 2**31) - step
        decimals = _DECIMALS if is_fraction else 0
        box = _Number(decimals=decimals, minimum=least, maximum=most, singleStep=option.step or step)
        if option.default is None:
            box.setMinimum(least - step)
            box.setSpecialValueText(option.unset or "Automatic")
        if option.unit:
            box.setSuffix(f" {option.unit}")
        box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        box.setKeyboardTracking(False)
        box.setMinimumWidth(60)
        box.valueChanged.connect(lambda x: self._tell(option.name, None if x < least else option.type(x)))
        self._add(option.name, option.label, box, lambda value: box.setValue(box.minimum() if value is None else value))

    def _add_path(self, option: Option) -> None:
        def browse() -> str:
            if option.metavar == "DIR":
                return QFileDialog.getExistingDirectory(self, option.label, path.line.text())
            return QFileDialog.getOpenFileName(self, option.label, path.line.text())[0]

        path = PathField(option.label, browse, option.unset)
        path.changed.connect(lambda text: self._tell(option.name, text or option.default))
        self._add(option.name, option.label, path, lambda text: path.show_path(text or ""))

    def _add(self, name: str, title: str, control: QWidget, show: Callable[[Any], object]) -> None:
        self.controls[name], self._setters[name] = control, show
        if title:
            control.setAccessibleName(title)
        if title and name not in self._headed:
            self.add_row(title, control)
        else:
            self.rows.addRow(control)

    def _tell(self, name: str, value: object) -> None:
        self.changed.emit({name: value})


def group_heading(text: str = "") -> QLabel:
    heading = label(text, "heading")
    heading.setContentsMargins(0, 9, 0, 0)
    heading.setIndent(0)
    return heading


class _Choice(QComboBox):
    focused = Signal()

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.focused.emit()

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)  # the box itself may be narrower
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the panel must not change the job


class _Number(QDoubleSpinBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()
