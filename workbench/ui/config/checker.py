"""Check and fix a config off the UI thread."""

import threading
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from workbench.base.errors import WorkbenchError
from workbench.genai.config.checks.run import check, fix_all, syntax_finding
from workbench.genai.config.config_text import ConfigText
from workbench.ui.background import Background

_PAUSE_MS = 250


class Checker(QObject):
    """Each request ends the one before, so a result always belongs to the newest source."""

    checked = Signal(list)
    fixed = Signal(object, list)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._subject: tuple[ConfigText, Path] | None = None
        self._cancel = threading.Event()
        self._background = Background(self)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._check)

    def check_soon(self, source: ConfigText, folder: Path) -> None:
        self.stop()
        self._subject = source, folder
        self._pause.start()

    def fix_all(self, source: ConfigText, folder: Path) -> None:
        self.stop()
        cancel = self._cancel
        self._background.run(lambda: fix_all(source, folder, cancel), lambda done: self.fixed.emit(*done), self._fail)

    def stop(self) -> None:
        self._pause.stop()
        self._background.forget()
        self._cancel.set()
        self._cancel = threading.Event()

    def _check(self) -> None:
        assert self._subject
        subject, cancel = self._subject, self._cancel
        self._background.run(lambda: check(*subject, cancel), self.checked.emit, self._fail)

    def _fail(self, error: WorkbenchError) -> None:
        self.checked.emit([syntax_finding(error)])
