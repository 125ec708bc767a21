"""Say why Qt cannot reach the display. Qt itself aborts the process, so there is no exception to catch."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QLibraryInfo, QMessageLogContext, QtMsgType, qInstallMessageHandler


@contextlib.contextmanager
def explaining_platform_failure() -> Iterator[None]:
    """For making the application. On other systems Qt shows a dialog, and its plugin needs nothing installed."""
    if sys.platform != "linux":
        yield
        return
    messages: list[str] = []

    def handle(kind: QtMsgType, _: QMessageLogContext, text: str) -> None:
        messages.append(text)
        if kind == QtMsgType.QtFatalMsg:
            print(f"Error: Qt cannot start: {_explanation(messages[0])}", file=sys.stderr, flush=True)
            os._exit(1)

    previous = qInstallMessageHandler(handle)
    try:
        yield
    finally:
        qInstallMessageHandler(previous)
        for message in messages:
            print(message, file=sys.stderr)


def _explanation(first_message: str) -> str:
    """Qt blames libxcb-cursor0 whatever went wrong. The system's loader knows which library it is, if any."""
    plugins = QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath)
    try:
        ctypes.CDLL(str(Path(plugins, "platforms", "libqxcb.so")))
    except OSError as error:
        remedy = "Run installer/bootstrap.py: it names the system packages that are missing."
        if "libxcb-cursor" in str(error):
            remedy = "On Debian or Ubuntu, run: sudo apt-get install libxcb-cursor0"
        return f"{error}.\n{remedy}"
    return f"{first_message.strip().rstrip('.')}.\nCheck DISPLAY, WAYLAND_DISPLAY and QT_QPA_PLATFORM."
