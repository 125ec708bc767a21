"""Start the application."""

import sys
from collections.abc import Sequence
from importlib import resources

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from workbench import __version__
from workbench.ui.platform_failure import explaining_platform_failure
from workbench.ui.theme import follow_system_theme
from workbench.ui.window import MainWindow

# The UI thread waits this long for the GIL each time it needs it back from a busy thread, many times in one repaint.
_SWITCH_SECONDS = 0.0001
_TITLE_BAR = 32


def create_application() -> QApplication:
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Qt WebEngine is loaded later, but needs these before the application exists.
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_ShareOpenGLContexts)
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontCreateNativeWidgetSiblings)  # see graph/native_surface.py
    with explaining_platform_failure():
        app = QApplication(sys.argv[:1])
    app.setApplicationName("NPU Workbench")
    app.setApplicationVersion(__version__)
    app.setWindowIcon(QIcon(str(resources.files("workbench.resources") / "icons" / "workbench.svg")))
    follow_system_theme(app)
    return app


def run_window(paths: Sequence[str]) -> int:
    app = create_application()
    window = MainWindow()
    room = window.screen().availableSize()
    if window.width() > room.width() or window.height() + _TITLE_BAR > room.height():
        window.setWindowState(Qt.WindowState.WindowMaximized)  # as on a full-HD laptop at 150 %
    window.show()
    QTimer.singleShot(0, lambda: window.start(paths))
    return app.exec()
