"""An editor of options as keys and values, which knows a catalogue but takes any key."""

from collections.abc import Mapping

from PySide6.QtCore import QAbstractItemModel, QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut, QWheelEvent
from PySide6.QtWidgets import (
    QComboBox,
    QCompleter,
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QSizePolicy,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from workbench.targets.catalogue import Option
from workbench.ui.widgets import button, label, set_role, tooltip

_KEY, _VALUE, _ORIGIN = range(3)
_ROWS_WITHOUT_SCROLLING = 14
_EDITOR_MARGINS = 8

Index = QModelIndex | QPersistentModelIndex


class _DeliberateBox(QComboBox):
    """Choosing an entry is an edit, so the wheel and the arrow keys must not choose one."""

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            self.showPopup()
        else:
            super().keyPressEvent(event)


def completing_box(placeholder: str) -> QComboBox:
    """A list that can also be typed in, and that then offers the entries that contain the text."""
    box = _DeliberateBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
    box.setAccessibleName(placeholder)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    line, completer = box.lineEdit(), box.completer()
    assert line and completer
    line.setPlaceholderText(placeholder)
    completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
    completer.setFilterMode(Qt.MatchFlag.MatchContains)
    return box


class OptionTable(QWidget):
    """`changed` and `edited` report the user's edits only. `edited` gives a key and its new text, None if removed."""

    changed = Signal()
    edited = Signal(str, object)

    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self._values: dict[str, str] = {}
        self._known: Mapping[str, Option] = {}
        self._origins: Mapping[str, str] = {}

        self.rows = QTreeWidget()
        self.rows.setRootIsDecorated(False)
        self.rows.setAllColumnsShowFocus(True)
        self.rows.setAccessibleName(accessible_name)
        self.rows.setHeaderLabels(["Option", "Value", "From"])
        self.rows.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.rows.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        self.rows.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.rows.header().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self._editors = _ValueEditors(self)
        self.rows.setItemDelegateForColumn(_VALUE, self._editors)
        self.adder = completing_box("Add an option")
        self.adder.setAccessibleName(f"Add to {accessible_name}")
        self.remover = button("Remove", self._remove)
        self.remover.setAccessibleName(f"Remove from {accessible_name}")
        self.help = label(role="muted", wrap=True)
        self.help.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

        bar = QHBoxLayout()
        bar.addWidget(self.adder, 1)
        bar.addWidget(self.remover)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.rows)
        layout.addLayout(bar)
        layout.addWidget(self.help)

        self.rows.currentItemChanged.connect(self._describe_current)
        self.rows.itemActivated.connect(self._edit_current)
        self.rows.itemClicked.connect(self._clicked)
        self._editors.closeEditor.connect(self._fill)
        self.adder.textHighlighted.connect(self._describe)
        # Queued, so that the box has finished with the key press before the focus leaves it.
        self.adder.activated.connect(self._add, Qt.ConnectionType.QueuedConnection)
        if line := self.adder.lineEdit():
            line.returnPressed.connect(self._add, Qt.ConnectionType.QueuedConnection)
        for key, action in (("Del", self._remove), ("F2", self._edit_current)):
            shortcut = QShortcut(QKeySequence(key), self.rows, action)
            shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)  # PySide's constructor ignores `context`
        self._fill()

    def show_options(
        self, values: Mapping[str, str], known: Mapping[str, Option], origins: Mapping[str, str] | None = None
    ) -> None:
        """`origins` names where inherited values come from."""
        self._values, self._origins = dict(values), origins or {}
        if known != self._known:
            self._known = known
            self.adder.clear()
            for index, option in enumerate(known.values()):
                self.adder.addItem(option.key)
                self.adder.setItemData(index, tooltip(_explanation(option)), Qt.ItemDataRole.ToolTipRole)
            self.adder.setCurrentIndex(-1)
        self._fill()

    def values(self) -> dict[str, str]:
        return dict(self._values)

    def option(self, key: str) -> Option:
        return self._known.get(key) or Option(key, description="Not in the catalogue; passed on as it is written.")

    def select(self, key: str) -> None:
        for item in self.rows.findItems(key, Qt.MatchFlag.MatchExactly, _KEY):
            self.rows.setCurrentItem(item)

    def commit(self) -> None:
        """Take the value that is being typed, as leaving its field would."""
        if editor := self.rows.indexWidget(self.rows.currentIndex().siblingAtColumn(_VALUE)):
            self._editors.finish(editor)

    def enter(self, key: str, text: str) -> None:
        """Take a value as the user's. A new option that was left empty is dropped."""
        if text != self._values.get(key, ""):
            self._values[key] = text
            self.edited.emit(key, text)
            self.changed.emit()

    def resizeEvent(self, event: object) -> None:
        shares = (0.5, 0.32) if self._origins else (0.6, 0.3)
        for column, share in enumerate(shares):
            self.rows.setColumnWidth(column, int(self.width() * share))

    def _fill(self) -> None:
        """Rows are reused, because one of them may be in the middle of committing its editor."""
        while self.rows.topLevelItemCount() > len(self._values):
            self.rows.takeTopLevelItem(self.rows.topLevelItemCount() - 1)
        for row, (key, value) in enumerate(self._values.items()):
            item = self.rows.topLevelItem(row) or self._new_row()
            for column, text in enumerate((key, value, self._origins.get(key, ""))):
                item.setText(column, text)
                item.setToolTip(column, tooltip(text))
                font = self.rows.font()
                font.setItalic(key in self._origins)
                item.setFont(column, font)
        self.rows.setColumnHidden(_ORIGIN, not self._origins)
        self._fit()
        self._describe_current()

    def _new_row(self) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self.rows)
        item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        return item

    def _fit(self) -> None:
        count = min(self.rows.topLevelItemCount(), _ROWS_WITHOUT_SCROLLING)
        self.rows.setVisible(count > 0)
        self.rows.ensurePolished()
        self.rows.setFixedHeight(self.rows.header().sizeHint().height() + count * self.rows.sizeHintForRow(0) + 4)
        self.resizeEvent(None)

    def _add(self) -> None:
        key = self.adder.currentText().strip()
        self.adder.setCurrentIndex(-1)
        self.adder.clearEditText()
        if not key:
            return
        if not self.rows.findItems(key, Qt.MatchFlag.MatchExactly, _KEY):
            self._new_row().setText(_KEY, key)
            self._fit()
        self.select(key)
        self._edit_current()

    def _clicked(self, _item: QTreeWidgetItem, column: int) -> None:
        if column == _VALUE:
            self._edit_current()

    def _edit_current(self) -> None:
        item = self.rows.currentItem()
        if item and self.rows.state() != QTreeWidget.State.EditingState:
            self.rows.setFocus()
            self.rows.editItem(item, _VALUE)

    def _remove(self) -> None:
        item = self.rows.currentItem()
        key = item.text(_KEY) if item else None
        if key is not None and key in self._values:
            del self._values[key]
            self._fill()
            self.edited.emit(key, None)
            self.changed.emit()

    def _describe_current(self) -> None:
        item = self.rows.currentItem()
        self.remover.setEnabled(item is not None)
        self._describe(item.text(_KEY) if item else "")

    def _describe(self, key: str) -> None:
        problem = self.option(key).problem(self._values[key]) if key in self._values else None
        self.help.setText(f"{problem or ''} {_explanation(self.option(key))}".strip() if key else "")
        self.help.setVisible(bool(key))
        set_role(self.help, "error" if problem else "muted")


def _explanation(option: Option) -> str:
    return option.description + (f" Default: {option.default}." if option.default else "")


class _ValueEditors(QStyledItemDelegate):
    """A closed list, a list with free entry or a line of text, as the option's type asks."""

    def __init__(self, table: OptionTable) -> None:
        super().__init__(table)
        self._table = table

    def sizeHint(self, style: QStyleOptionViewItem, index: Index) -> QSize:
        """High enough for an editor, which would otherwise cut off its text."""
        least = QSize(0, self._table.fontMetrics().height() + _EDITOR_MARGINS)
        return super().sizeHint(style, index).expandedTo(least)

    def createEditor(self, parent: QWidget, style: QStyleOptionViewItem, index: Index) -> QWidget:
        option = self._table.option(_key_at(index))
        value = self._table.values().get(option.key, option.default or "")
        editor: QComboBox | QLineEdit
        if offered := option.allowed or option.suggestions:
            editor = _DeliberateBox(parent, editable=not option.allowed)
            editor.addItems(list(offered))
            if value and value not in offered:
                editor.addItem(value)
            if editor.isEditable():
                editor.setCompleter(QCompleter([], editor))  # or cpu:0 would complete itself to cpu:0;gpu:0
            is_new = not value and option.key not in self._table.values()
            editor.setCurrentText(offered[0] if is_new else value)
            editor.activated.connect(lambda: self.finish(editor))
        else:
            hint = {"integer": "A whole number", "number": "A number"}.get(option.type, "")
            editor = QLineEdit(value, parent, placeholderText=hint)
        editor.setAccessibleName(f"Value of {option.key}")
        return editor

    def updateEditorGeometry(self, editor: QWidget, style: QStyleOptionViewItem, index: Index) -> None:
        editor.setGeometry(style.rect)  # the whole cell, with its padding

    def setEditorData(self, editor: QWidget, index: Index) -> None:
        """`createEditor` has filled it in; a refresh of the table must not undo the user's typing."""

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: Index) -> None:
        assert isinstance(editor, QComboBox | QLineEdit)
        self._table.enter(_key_at(index), editor.currentText() if isinstance(editor, QComboBox) else editor.text())

    def finish(self, editor: QWidget) -> None:
        self.commitData.emit(editor)
        self.closeEditor.emit(editor, QStyledItemDelegate.EndEditHint.NoHint)


def _key_at(index: Index) -> str:
    return str(index.sibling(index.row(), _KEY).data())
