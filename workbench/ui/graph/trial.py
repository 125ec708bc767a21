"""Find out whether Chromium can start. Where Linux denies it a sandbox, it ends the process that tried."""

import os
import subprocess
import sys

from workbench.base.errors import WorkbenchError

_SECONDS = 60


def require_sandbox() -> None:
    """Root, many containers and some AppArmor policies have none."""
    if sys.platform != "linux" or "QTWEBENGINE_DISABLE_SANDBOX" in os.environ:
        return
    command = [sys.executable, "-P", "-m", __name__]
    try:
        code = subprocess.run(command, capture_output=True, timeout=_SECONDS, check=False).returncode
    except subprocess.TimeoutExpired:
        code = 1
    if code:
        raise WorkbenchError("The built-in viewer cannot start here: Chromium lacks its sandbox or a system library.")


def _load_a_page() -> None:
    from PySide6.QtGui import QGuiApplication
    from PySide6.QtWebEngineCore import QWebEnginePage

    app = QGuiApplication(["trial", "-platform", "offscreen"])
    page = QWebEnginePage()
    page.loadFinished.connect(lambda loaded: os._exit(0 if loaded else 1))
    page.renderProcessTerminated.connect(lambda *_: os._exit(1))
    page.setHtml("<p>")
    app.exec()


if __name__ == "__main__":
    _load_a_page()
