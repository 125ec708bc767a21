"""A plain text editor with line numbers, of which one can be marked as wrong."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFontDatabase, QPainter, QPaintEvent, QResizeEvent, QTextCursor, QTextFormat
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from workbench.ui.theme import colours


class CodeEditor(QPlainTextEdit):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.marked_line: int | None = None
        self._numbers = _LineNumbers(self)
        self.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setTabChangesFocus(True)
        self.setAcceptDrops(False)  # it would tell the file manager that a dropped file was moved
        self.setViewportMargins(self.fontMetrics().horizontalAdvance("00000"), 0, 0, 0)
        self.updateRequest.connect(lambda *_: self._numbers.update())

    def mark(self, line: int | None) -> None:
        """Lines count from 1."""
        self.marked_line = line
        selections = []
        if line is not None:
            tint = QColor(colours().error)
            tint.setAlpha(45)
            selection = QTextEdit.ExtraSelection()
            selection.cursor = self._cursor_at(line)
            selection.format.setBackground(tint)
            selection.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
            selections.append(selection)
        self.setExtraSelections(selections)
        self._numbers.update()

    def go_to(self, line: int) -> None:
        self.setTextCursor(self._cursor_at(line))
        self.setFocus()

    def _cursor_at(self, line: int) -> QTextCursor:
        return QTextCursor(self.document().findBlockByNumber(min(line, self.blockCount()) - 1))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        area = self.contentsRect()
        self._numbers.setGeometry(area.left(), area.top(), self.viewportMargins().left(), self.viewport().height())


class _LineNumbers(QWidget):
    def __init__(self, editor: CodeEditor) -> None:
        super().__init__(editor)
        self._editor = editor

    def paintEvent(self, event: QPaintEvent) -> None:
        editor = self._editor
        block = editor.firstVisibleBlock()
        with QPainter(self) as painter:
            painter.setFont(editor.font())
            while block.isValid():
                box = editor.blockBoundingGeometry(block).translated(editor.contentOffset()).toRect()
                if box.top() > self.height():
                    break
                line = block.blockNumber() + 1
                painter.setPen(QColor(colours().error if line == editor.marked_line else colours().muted))
                painter.drawText(
                    QRect(0, box.top(), self.width() - 8, box.height()), Qt.AlignmentFlag.AlignRight, str(line)
                )
                block = block.next()
