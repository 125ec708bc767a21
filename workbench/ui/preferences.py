"""The window's share of the remembered settings."""

from collections.abc import Sequence
from typing import Any

import platformdirs
from msgspec.structs import replace
from PySide6.QtCore import QObject, QTimer, Signal

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.base.settings import Settings, load_settings, save_settings
from workbench.records.request.request import Request
from workbench.targets.registry import TARGETS

_SAVE_AFTER_MS = 1000
_WINDOW_DEFAULTS: dict[str, Any] = {"estimate": True}
"""Where the window differs from the command line. They are stored even when they are turned off."""


class Preferences(QObject):
    recent_changed = Signal()
    not_saved = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.settings, self.notice = load_settings()
        if self.settings.target not in TARGETS:
            self.settings.target = None
        try:
            Request.of(**self.settings.job)
        except WorkbenchError as error:
            self.settings.job, self.notice = {}, f"The remembered options were not used. {error.message}"
        self.own_target = Request().target
        self._timer = QTimer(self, singleShot=True, interval=_SAVE_AFTER_MS)
        self._timer.timeout.connect(self.save)

    @property
    def defaults(self) -> Request:
        """What a newly opened model starts from."""
        job = self._job()
        output = job.output or shown(platformdirs.user_documents_path() / "NPU Workbench")
        return replace(job, output=output, target=self.settings.target or self.own_target)

    def set_defaults(self, **fields: Any) -> None:
        self.settings.target = fields.pop("target", self.settings.target)
        job = self._job().replace(**fields)
        self.settings.job = job.flat() | {name: job.get(name) for name in _WINDOW_DEFAULTS}
        self._timer.start()

    def _job(self) -> Request:
        return Request.of(**_WINDOW_DEFAULTS | self.settings.job)

    def remember(self, paths: Sequence[str]) -> None:
        for path in reversed(paths):
            self.settings.remember(path)
        self.recent_changed.emit()
        self._timer.start()

    def save(self) -> None:
        """Other parts of the app, and other instances, write the same file: leave their fields as they are now."""
        self._timer.stop()
        mine: Settings = self.settings
        try:
            stored, _ = load_settings()
            save_settings(replace(stored, recent=mine.recent, target=mine.target, job=mine.job, geometry=mine.geometry))
        except WorkbenchError as error:
            self.not_saved.emit(f"The settings were not saved. {error}")
