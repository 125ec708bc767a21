"""Tell a user who is in another program that a job has ended."""

import textwrap

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication, QSystemTrayIcon, QWidget

_LONGEST_TEXT = 200
"""Windows cuts a notification at 255 characters."""


class Notifier(QObject):
    notified = Signal(str, str)

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self._tray: QSystemTrayIcon | None = None
        app = QGuiApplication.instance()
        assert isinstance(app, QGuiApplication)
        app.focusWindowChanged.connect(self._follow_focus)

    def notify(self, title: str, text: str, failed: bool) -> None:
        if self._is_in_front() or not self._window.isVisible():
            return
        QApplication.alert(self._window)
        if QSystemTrayIcon.isSystemTrayAvailable():
            icon = QSystemTrayIcon.MessageIcon.Warning if failed else QSystemTrayIcon.MessageIcon.Information
            self._shown_tray().showMessage(title, textwrap.shorten(text, _LONGEST_TEXT, placeholder="…"), icon)
        self.notified.emit(title, text)

    def _is_in_front(self) -> bool:
        """One of its dialogs counts as the window."""
        active: QObject | None = QApplication.activeWindow()
        while active is not None and active is not self._window:
            active = active.parent()
        return active is not None and not self._window.isMinimized()

    def _shown_tray(self) -> QSystemTrayIcon:
        """A notification needs an icon in the tray. It stays there until the user is back."""
        if self._tray is None:
            self._tray = QSystemTrayIcon(self._window.windowIcon(), self)
            self._tray.setToolTip(QApplication.applicationName())
            self._tray.messageClicked.connect(self._bring_forward)
            self._tray.activated.connect(self._bring_forward)
        self._tray.show()
        return self._tray

    def _bring_forward(self) -> None:
        self._window.setWindowState(self._window.windowState() & ~Qt.WindowState.WindowMinimized)
        self._window.raise_()
        self._window.activateWindow()

    def _follow_focus(self) -> None:
        if self._tray and self._is_in_front():
            self._tray.hide()
