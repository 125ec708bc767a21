"""showing.py ours|empty: end the process as soon as the window has been painted."""

import os
import sys

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication, QMainWindow, QWidget


class ExitOncePainted(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint:
            QTimer.singleShot(0, lambda: os._exit(0))
        return False


watcher = ExitOncePainted()
show = QWidget.show


def show_and_watch(window: QWidget) -> None:
    window.installEventFilter(watcher)
    show(window)


setattr(QMainWindow, "show", show_and_watch)  # noqa: B010
if sys.argv.pop() == "ours":
    from workbench.cli.main import main

    main()
else:
    app, window = QApplication(), QMainWindow()
    window.resize(1280, 720)
    window.show()
    app.exec()
