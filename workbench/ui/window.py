"""The main window: what is dropped on it, what it shows, and how it closes."""

import functools
import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray
from PySide6.QtGui import QCloseEvent, QShowEvent
from PySide6.QtWidgets import QDialog, QFileDialog, QMainWindow, QStackedWidget

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.base.settings import home
from workbench.records.request.wording import naming_controls
from workbench.ui.background import Background
from workbench.ui.collector import Collector
from workbench.ui.drops import FileDrops
from workbench.ui.jobs.notifying import Notifier
from workbench.ui.loading import load_libraries
from workbench.ui.menus import add_menus
from workbench.ui.preferences import Preferences
from workbench.ui.tab_order import move_focus
from workbench.ui.welcome import Welcome
from workbench.ui.widgets import show_error
from workbench.ui.workspace import QtWorkspace

if TYPE_CHECKING:
    from workbench.ui.main_view import MainView
    from workbench.worker.pool import WorkerPool

_KINDS = "Models, configs, recipes and reports (*.onnx *.onnxtxt *.json);;All files (*)"


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("NPU Workbench")
        self.setAcceptDrops(True)
        self.preferences = Preferences(self)
        self.workspace = QtWorkspace(self.preferences, self)
        self.welcome = Welcome()
        self.notifier = Notifier(self)
        self._collector = Collector(self._is_busy, self)
        self._drops = FileDrops(self)
        self._starting = Background(self)
        self._view: MainView | None = None
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self.setCentralWidget(self._pages)
        add_menus(self)
        self.resize(1280, 720)
        self.restoreGeometry(QByteArray.fromBase64(self.preferences.settings.geometry.encode()))
        self._show_recent()
        self._tell(self.preferences.notice)

        self._drops.hovering.connect(self.welcome.set_hovering)
        self._drops.dropped.connect(self.workspace.open)
        self.welcome.open_requested.connect(self.browse_files)
        self.welcome.open_folder_requested.connect(self.browse_folder)
        self.welcome.hub_requested.connect(self.open_from_hub)
        self.welcome.sample_requested.connect(self.open_sample)
        self.welcome.recent_chosen.connect(lambda path: self.workspace.open([path]))
        self.preferences.recent_changed.connect(self._show_recent)
        self.preferences.not_saved.connect(self._tell)
        self.workspace.selected.connect(self._show_page)
        self.workspace.failed.connect(self._complain)
        self.workspace.not_stored.connect(self._tell)

    def start(self, paths: Sequence[str]) -> None:
        """Once the window shows: open the command line's paths, and get ready for a drop."""

        def go_on(_: object) -> None:
            self.view()  # quickest now, before any busy thread competes for the interpreter
            self.workspace.restore()
            if paths:
                self.workspace.open(paths)
            self._find_own_target()

        self._starting.run(lambda: importlib.import_module("workbench.ui.main_view"), go_on, self._complain)

    def view(self) -> "MainView":
        if self._view is None:
            from workbench.ui.main_view import MainView

            self._view = MainView(self.workspace, self._pages)
            self._view.told.connect(self._tell)
            self._view.board.ended.connect(self.notifier.notify)
            self._view.models.open_requested.connect(self.browse_files)
            self._view.panel.targets_requested.connect(self.show_targets)
            self._view.tabs.float_export_requested.connect(lambda source: self._show_hub(Path(source)))
            self._pages.addWidget(self._view)
        return self._view

    def browse_files(self) -> None:
        if paths := QFileDialog.getOpenFileNames(self, "Open", "", _KINDS)[0]:
            self.workspace.open(paths)

    def browse_folder(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Open a folder"):
            self.workspace.open([path])

    def open_sample(self) -> None:
        def write() -> list[str]:
            from workbench.graph.model.sample import write_sample

            return [shown(write_sample(home()))]

        Background(self).run(write, self.workspace.open, self._complain)

    def new_text_model(self) -> None:
        from workbench.ui.edit.text_model import TextModelDialog

        dialog = TextModelDialog(self)
        dialog.created.connect(lambda path: self.workspace.open([path]))
        _open_once(dialog)

    def open_from_hub(self) -> None:
        self._show_hub(None)

    def _show_hub(self, rounded: Path | None) -> None:
        """`rounded` is a folder whose float export is wanted."""

        def show(_: object) -> None:
            from workbench.ui.hub_dialog import HubDialog

            dialog = HubDialog(self)
            if rounded:
                dialog.propose_float_export(rounded)
            dialog.got.connect(lambda path: self.workspace.open([path]))
            _open_once(dialog)

        Background(self).run(lambda: importlib.import_module("workbench.app.hub.getting"), show, self._complain)

    def show_targets(self) -> None:
        from workbench.ui.targets_page import TargetsDialog

        dialog = TargetsDialog(self)
        dialog.changed.connect(self._find_own_target)
        dialog.finished.connect(self.workspace.forget_targets)
        dialog.select(self.workspace.current.unready_target() if self.workspace.current else None)
        _open_once(dialog)

    def show_about(self) -> None:
        from workbench.ui.about import AboutDialog

        _open_once(AboutDialog(self))

    def showEvent(self, event: QShowEvent) -> None:
        self.windowHandle().installEventFilter(self._drops)

    def focusNextPrevChild(self, forwards: bool) -> bool:
        return move_focus(self, forwards=forwards) or super().focusNextPrevChild(forwards)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._view and not self._view.confirm_close():
            event.ignore()
            return
        for dialog in self.findChildren(QDialog):
            dialog.reject()
        if self._view:
            self._view.shutdown()
        self._starting.forget()
        self._collector.stop()
        self.preferences.settings.geometry = bytes(self.saveGeometry().toBase64().data()).decode()
        self.preferences.save()

    def _find_own_target(self) -> None:
        self._starting.run(
            functools.partial(_get_ready, self.view().pool),
            lambda found: self._take_own_target(*found),
            self._complain,
        )

    def _take_own_target(self, target: str, notice: str) -> None:
        if self.preferences.settings.target is None and target != self.preferences.own_target:
            self.preferences.own_target = target
            self.workspace.state.share(target=target)
            self.workspace.examine()
            self.workspace.changed.emit()
        if notice and self.preferences.settings.target is None:
            self._tell(naming_controls(notice))

    def _show_page(self) -> None:
        model = self.workspace.current
        has_jobs = self._view is not None and bool(self._view.board.unfinished)
        self._pages.setCurrentWidget(self.view() if model or has_jobs else self.welcome)
        self.setWindowTitle(f"{model.title} – NPU Workbench" if model else "NPU Workbench")

    def _is_busy(self) -> bool:
        return self._starting.busy or self.workspace.busy or bool(self._view and self._view.board.unfinished)

    def _show_recent(self) -> None:
        self.welcome.show_recent(self.preferences.settings.recent)

    def _tell(self, text: str) -> None:
        self.statusBar().showMessage(text)

    def _complain(self, error: WorkbenchError) -> None:
        show_error(self, error)


def _get_ready(pool: "WorkerPool") -> tuple[str, str]:
    pool.warm()
    load_libraries()
    from workbench.targets.default import default_target

    return default_target(pool)


def _open_once(dialog: QDialog) -> None:
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
