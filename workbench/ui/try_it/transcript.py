"""One side of a conversation: what was said, and the last reply's speed."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QVBoxLayout, QWidget

from workbench.ui import widgets


class Transcript(QWidget):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.text = QPlainTextEdit(readOnly=True, placeholderText="The replies appear here.", tabChangesFocus=True)
        self.text.setAccessibleName(f"{title}: conversation")
        self.text.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextBrowserInteraction | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.status = widgets.label(role="muted", wrap=True)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(widgets.label(title, "heading"))
        column.addWidget(self.text, 1)
        column.addWidget(self.status)

    def add_prompt(self, prompt: str) -> None:
        gap = "" if self.text.document().isEmpty() else "\n\n"
        self._write(f"{gap}{prompt}\n", QFont.Weight.DemiBold)

    def add_reply(self, piece: str) -> None:
        self._write(piece, QFont.Weight.Normal)

    def tell(self, text: str, role: str = "muted") -> None:
        self.status.setText(text)
        widgets.set_role(self.status, role)

    def clear(self) -> None:
        self.text.clear()
        self.tell("")

    def _write(self, text: str, weight: QFont.Weight) -> None:
        style = QTextCharFormat()
        style.setFontWeight(weight)
        self.text.moveCursor(QTextCursor.MoveOperation.End)
        self.text.textCursor().insertText(text, style)
        self.text.ensureCursorVisible()
