"""A double click must not start a job and then cancel it, start two, or cancel two."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QAbstractButton


class _Filter(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        return event.type() == QEvent.Type.MouseButtonDblClick


def ignore_second_click(button: QAbstractButton) -> None:
    """Qt gives it to whichever button has come under the pointer since the first."""
    button.installEventFilter(_Filter(button))
