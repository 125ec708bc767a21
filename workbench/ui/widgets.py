"""Small widgets that every panel uses. They show text as text, whatever a model or a user put in it."""

import html
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QMessageBox, QPushButton, QSizePolicy, QWidget

from workbench.base.errors import WorkbenchError
from workbench.records.request.wording import naming_controls
from workbench.ui.icons import IconButton

W = TypeVar("W", bound=QWidget)


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Roles: title, heading, muted, good, warning, error, badge, best."""
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setWordWrap(wrap)
    widget.setProperty("role", role)
    if wrap:
        widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return widget


def show_text(widget: QLabel, text: str) -> None:
    """An empty label takes no room."""
    widget.setText(text)
    widget.setVisible(bool(text))


class ElidedLabel(QLabel):
    """One line that is shortened in the middle to fit, and never widens its panel."""

    def __init__(self, role: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def setText(self, text: str) -> None:
        super().setText(" ".join(text.splitlines()))
        self.setToolTip(tooltip(text))

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


def button(text: str, clicked: Callable[[], object], role: str = "", icon: str = "") -> QPushButton:
    widget = IconButton(text, icon, role) if icon else QPushButton(text)
    widget.setProperty("role", role)
    widget.clicked.connect(lambda: clicked())
    return widget


def named(widget: W, accessible_name: str) -> W:
    widget.setAccessibleName(accessible_name)
    return widget


def set_role(widget: QWidget, role: str) -> None:
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def tooltip(text: str) -> str:
    """Tool tips guess whether their text is HTML, so always give them escaped HTML."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def ask(parent: QWidget, question: str, detail: str, *choices: str) -> str | None:
    """The choice that was clicked, or None for Cancel."""
    box = _message_box(parent, QMessageBox.Icon.Question, question, detail)
    buttons = {box.addButton(choice, QMessageBox.ButtonRole.AcceptRole): choice for choice in choices}
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.exec()
    box.deleteLater()
    return next((choice for each, choice in buttons.items() if each is box.clickedButton()), None)


def show_error(parent: QWidget, error: WorkbenchError) -> None:
    box = _message_box(parent, QMessageBox.Icon.Warning, naming_controls(error.message), naming_controls(error.advice))
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def _message_box(parent: QWidget, icon: QMessageBox.Icon, text: str, detail: str) -> QMessageBox:
    box = QMessageBox(icon, "NPU Workbench", "", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"{text}\n\n{detail}".strip())
    return box
