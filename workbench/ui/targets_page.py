"""The Targets page: what this machine can compile for, and how to add to that."""

import threading
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QDialog,
    QFileDialog,
    QHBoxLayout,
    QProgressBar,
    QSplitter,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from workbench.base.errors import WorkbenchError
from workbench.base.events import Progress
from workbench.jobs.events import Event
from workbench.jobs.readiness import download_provider, download_sdk, list_targets, self_test, set_up_target
from workbench.records.report.progress import progress_line
from workbench.records.report.report import Report
from workbench.records.report.verdict import verdict
from workbench.targets.registry import TARGETS
from workbench.targets.status import TargetStatus
from workbench.ui.background import Background
from workbench.ui.target_details import TargetDetails
from workbench.ui.widgets import button, label

_STATE_CHARACTERS = 20


class TargetsDialog(QDialog):
    changed = Signal()
    """A target's provider was set up or forgotten."""

    _progressed = Signal(str)

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Targets")
        self.resize(920, 420)
        self._statuses: dict[str, TargetStatus] = {}
        self._outcomes: dict[str, tuple[str, str]] = {}
        self._background = Background(self)
        self._cancel = cancel = _Cancellation()
        self.destroyed.connect(lambda: cancel.set())

        self.list = QTreeWidget()
        self.list.setAccessibleName("Targets")
        self.list.setHeaderLabels(["Target", "State"])
        self.list.setRootIsDecorated(False)
        self.list.addTopLevelItems([QTreeWidgetItem([target.label, "Checking…"]) for target in TARGETS.values()])
        self.list.setColumnWidth(0, self.list.sizeHintForColumn(0) + 16)
        self.details = TargetDetails()
        self._activity = label(role="muted")
        self._bar = QProgressBar(minimum=0, maximum=0, textVisible=False)
        self._bar.setAccessibleName("Working")
        self._bar.setFixedSize(90, 8)
        self.stop = button("Stop", cancel.set)
        self.again = button("Check &again", self._check)
        self._lay_out()

        self._progressed.connect(self._activity.setText)
        self.list.currentItemChanged.connect(lambda *_: self._show())
        self.details.test.clicked.connect(self._test)
        self.details.download.clicked.connect(self._download)
        self.details.older.menu().triggered.connect(lambda action: self._download_older(action.data()))
        self.details.python.clicked.connect(self._choose_python)
        self.details.library.clicked.connect(self._choose_library)
        self.details.forget.clicked.connect(lambda: self._set_up(None, None))
        self.list.setCurrentIndex(self.list.model().index(0, 0))
        self._check()

    @property
    def busy(self) -> bool:
        return self._background.busy

    def select(self, target: str | None) -> None:
        if target:
            self.list.setCurrentIndex(self.list.model().index(list(TARGETS).index(target), 0))

    def done(self, result: int) -> None:
        self._cancel.set()
        super().done(result)

    def _lay_out(self) -> None:
        panes = QSplitter(Qt.Orientation.Horizontal, childrenCollapsible=False)
        panes.addWidget(self.list)
        panes.addWidget(self.details)
        panes.setStretchFactor(1, 1)
        width = self.list.columnWidth(0) + self.fontMetrics().averageCharWidth() * _STATE_CHARACTERS
        panes.setSizes([width, self.width() - width])
        footer = QHBoxLayout()
        footer.addWidget(self._bar)
        footer.addWidget(self._activity, 1)
        for each in (self.stop, self.again, button("Close", self.reject)):
            each.setAutoDefault(False)
            footer.addWidget(each)
        layout = QVBoxLayout(self)
        layout.addWidget(panes, 1)
        layout.addLayout(footer)

    @property
    def _target(self) -> str:
        return list(TARGETS)[self.list.currentIndex().row()]

    def _start(self, activity: str, work: Callable[[threading.Event], Any], done: Callable[[Any], object]) -> None:
        target, cancel = self._target, self._cancel.renew()
        self._outcomes.pop(target, None)

        def failed(error: WorkbenchError) -> None:
            self._outcomes[target] = str(error), "muted" if cancel.is_set() else "error"
            self._show()

        self._activity.setText(activity)
        self._background.run(lambda: work(cancel), done, failed)
        self._show()

    def _check(self) -> None:
        self._start("Looking for providers", lambda cancel: list_targets(cancel=cancel), self._take_statuses)

    def _take_statuses(self, statuses: list[TargetStatus]) -> None:
        self._statuses = {status.id: status for status in statuses}
        self._show()

    def _test(self) -> None:
        target = self._target

        def tell(event: Event) -> None:
            if isinstance(event, Progress):
                self._tell(progress_line(event))

        def take(report: Report) -> None:
            advice = [report.error.advice] if report.error else []
            text = "\n".join([verdict(report), *advice, *report.notes])
            self._outcomes[target] = f"Self-test: {text}", "error" if report.error else "good"
            self._show()

        self._start("Compiling the sample", lambda cancel: self_test(target, on_event=tell, cancel=cancel), take)

    def _download(self) -> None:
        target = self._target
        self._start("", lambda cancel: download_provider(target, on_progress=self._tell, cancel=cancel), self._changed)

    def _download_older(self, version: str) -> None:
        target = self._target
        sdk = TARGETS[target].backend.sdk
        assert sdk

        def take(status: TargetStatus) -> None:
            done = f"{sdk.title} {version} is ready. Choose it for a job under Advanced, {sdk.title} version."
            if status.ready:
                self.details.show_outcome(done, "good")
            else:
                self.details.show_outcome(status.reason, "error")

        self._start("", lambda cancel: download_sdk(target, version, self._tell, cancel), take)

    def _choose_python(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "The vendor's Python", options=_KEEP_LINKS)[0]:
            self._set_up(path, None)

    def _choose_library(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "The plugin library", filter="Libraries (*.dll *.so *.so.*)")[0]:
            self._set_up(self._statuses[self._target].python, path)

    def _set_up(self, python: str | None, library: str | None) -> None:
        target = self._target
        self._start("Saving", lambda _: set_up_target(target, python=python, provider_library=library), self._changed)

    def _changed(self, _: object) -> None:
        self.changed.emit()
        if self._cancel.event.is_set():
            self._show()
        else:
            self._check()

    def _tell(self, line: str) -> None:
        """Called on other threads, which may outlive the dialog."""
        if not self._cancel.event.is_set():
            self._progressed.emit(line)

    def _show(self) -> None:
        unknown = "Checking…" if self.busy else "Not checked"
        for row, target in enumerate(TARGETS):
            status, item = self._statuses.get(target), self.list.topLevelItem(row)
            if item:
                item.setText(1, status.state.capitalize() if status else unknown)
        target = self._target
        self.details.show_status(TARGETS[target], self._statuses.get(target), busy=self.busy)
        self.details.show_outcome(*self._outcomes.get(target, ("", "")))
        self._bar.setVisible(self.busy)
        self.stop.setVisible(self.busy)
        self.again.setEnabled(not self.busy)
        if not self.busy:
            self._activity.clear()


# A virtual environment's Python is a link, and following it would leave the environment.
_KEEP_LINKS = QFileDialog.Option.DontResolveSymlinks


class _Cancellation:
    """The running work's event. It is not a QObject, so it can still be reached as the dialog is destroyed."""

    def __init__(self) -> None:
        self.event = threading.Event()

    def renew(self) -> threading.Event:
        self.event = threading.Event()
        return self.event

    def set(self) -> None:
        self.event.set()
