"""What the app keeps of earlier jobs: its size, its limit, and a button that clears it."""

from collections.abc import Callable

from PySide6.QtWidgets import QDialog, QDoubleSpinBox, QFormLayout, QHBoxLayout, QVBoxLayout, QWidget

from workbench.app.cache import CacheStatus, cache_status, clear_cache, set_cache_limit
from workbench.base.errors import WorkbenchError
from workbench.base.files import format_bytes
from workbench.base.settings import MOST_CACHE_GIB
from workbench.ui.background import Background
from workbench.ui.widgets import ElidedLabel, button, label, named, show_error


class CacheDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Cache")
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 72)
        self._background = Background(self)
        self.work, self.details, self._folder = label(), label(), ElidedLabel()
        self.limit = named(QDoubleSpinBox(decimals=1, maximum=MOST_CACHE_GIB, suffix=" GiB"), "Most work to keep")
        self.limit.setSpecialValueText("Off")
        # A smaller limit deletes work, so it waits for the button.
        self.apply = button("&Apply", self._apply)
        self.limit.valueChanged.connect(lambda: self.apply.setEnabled(True))
        self.clear = button("C&lear the cache", lambda: self._refresh(clear_cache))
        close = button("Close", self.accept)
        close.setDefault(True)

        limit = QHBoxLayout()
        limit.addWidget(self.limit)
        limit.addWidget(self.apply)
        limit.addStretch()
        form = QFormLayout()
        form.addRow("Work kept", self.work)
        form.addRow("Details of samples", self.details)
        form.addRow("Folder", self._folder)
        form.addRow("Most work to keep", limit)
        buttons = QHBoxLayout()
        buttons.addWidget(self.clear)
        buttons.addStretch()
        buttons.addWidget(close)
        layout = QVBoxLayout(self)
        layout.setSpacing(14)
        about = (
            "A job reuses the work of earlier ones, and repeats only what has changed. "
            "Clearing removes that work, and all that is kept of your samples. Your outputs stay."
        )
        layout.addWidget(label(about, "muted", wrap=True))
        layout.addLayout(form)
        layout.addLayout(buttons)
        self._refresh(lambda: None)

    def _apply(self) -> None:
        gib = self.limit.value()
        self._refresh(lambda: set_cache_limit(gib))

    def _refresh(self, change: Callable[[], object]) -> None:
        def work() -> CacheStatus:
            change()
            return cache_status()

        self._set_busy(True)
        self._background.run(work, self._show, self._fail)

    def _show(self, status: CacheStatus) -> None:
        self.work.setText(format_bytes(status.bytes))
        self.details.setText(format_bytes(status.details_bytes))
        self._folder.setText(status.folder)
        self.limit.setValue(status.limit_bytes / 2**30)
        self._set_busy(False)
        self.apply.setEnabled(False)

    def _fail(self, error: WorkbenchError) -> None:
        self._set_busy(False)
        show_error(self, error)

    def _set_busy(self, is_busy: bool) -> None:
        for control in (self.limit, self.apply, self.clear):
            control.setEnabled(not is_busy)
