"""The config's raw text."""

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QTextCursor, QTextFormat
from PySide6.QtWidgets import QTextEdit, QVBoxLayout, QWidget

from workbench.ui.config.dialogs import code_view

_PAUSE_MS = 400


class JsonPage(QWidget):
    """`typed` carries the lines once the user pauses. Undo belongs to the tab, so that all pages share one history."""

    typed = Signal(list)

    def __init__(self) -> None:
        super().__init__()
        self.editor = code_view("JSON text")
        self.editor.setUndoRedoEnabled(False)
        self.editor.installEventFilter(self)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(lambda: self.typed.emit(self._lines()))
        self.editor.textChanged.connect(self._pause.start)
        self.editor.textChanged.connect(lambda: self.editor.setExtraSelections([]))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.editor)

    def show_lines(self, lines: list[str]) -> None:
        self._pause.stop()
        if lines == self._lines():
            return
        position, scroll = self.editor.textCursor().position(), self.editor.verticalScrollBar().value()
        with QSignalBlocker(self.editor):
            self.editor.setPlainText("\n".join(lines))
        cursor = self.editor.textCursor()
        cursor.setPosition(min(position, self.editor.document().characterCount() - 1))
        self.editor.setTextCursor(cursor)
        self.editor.verticalScrollBar().setValue(scroll)

    def go_to(self, line: int) -> None:
        """The line is marked and not selected, or the first key would replace it."""
        cursor = QTextCursor(self.editor.document().findBlockByNumber(line - 1))
        cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock)
        mark = QTextEdit.ExtraSelection()
        mark.cursor = cursor
        mark.format.setBackground(self.palette().highlight())
        mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        self.editor.setExtraSelections([mark])
        self.editor.setTextCursor(cursor)
        self.editor.centerCursor()
        self.editor.setFocus()

    def commit(self) -> bool:
        """Report typing now, without waiting for the pause. False if there was none."""
        if was_typing := self._pause.isActive():
            self._pause.stop()
            self.typed.emit(self._lines())
        return was_typing

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
            return False
        return event.matches(QKeySequence.StandardKey.Undo) or event.matches(QKeySequence.StandardKey.Redo)

    def _lines(self) -> list[str]:
        # toPlainText would turn no-break spaces into plain ones.
        return self.editor.document().toRawText().split("\u2029")
