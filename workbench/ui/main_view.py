"""The window with models open: the list, the tabs, the compile panel and the running jobs."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSplitter, QStackedWidget, QVBoxLayout, QWidget

from workbench.app.workspace.model import OpenModel
from workbench.base.errors import WorkbenchError
from workbench.ui.compile_panel.panel import CompilePanel
from workbench.ui.jobs.board import JobBoard
from workbench.ui.jobs.lines import JobLines
from workbench.ui.jobs.single_click import ignore_second_click
from workbench.ui.jobs.starting import Starter
from workbench.ui.model_list import ModelList
from workbench.ui.result.questions import take_up
from workbench.ui.saving import Saver
from workbench.ui.tabs import Tabs
from workbench.ui.widgets import ask, label, show_error
from workbench.ui.workspace import QtWorkspace
from workbench.worker.pool import WorkerPool


class MainView(QWidget):
    told = Signal(str)

    def __init__(self, workspace: QtWorkspace, parent: QWidget) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self.pool = WorkerPool()
        self.board = JobBoard(self.pool, self)
        self.starter = Starter(workspace, self.board, self)
        self.saver = Saver(workspace, self.board, self)
        self.models = ModelList(workspace)
        self.tabs = Tabs(workspace, self.starter, self.saver)
        self.panel = CompilePanel(workspace)
        self.jobs = JobLines(self.board)
        ignore_second_click(self.panel.compile)

        self._no_model = label("No model is open. Drop one here.", "muted")
        self._no_model.setAlignment(Qt.AlignmentFlag.AlignCenter)
        # From the outside in: a widget that gets a new parent is styled again, with all that it holds.
        panes, self._centre = QSplitter(self, childrenCollapsible=False), QStackedWidget()
        for pane in (self.models, self._centre, self.panel):
            panes.addWidget(pane)
        self._centre.addWidget(self.tabs)
        self._centre.addWidget(self._no_model)
        panes.setStretchFactor(1, 1)
        panes.setSizes([250, 730, 300])
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(panes, 1)
        column.addWidget(self.jobs)

        self.panel.compile_requested.connect(self.compile_current)
        self.panel.checks_requested.connect(self.tabs.show_checks)
        self.panel.save_config_requested.connect(self.tabs.save_config)
        self.tabs.samples_requested.connect(self._ask_for_samples)
        self.models.compile_all_requested.connect(self.compile_all)
        self.models.close_requested.connect(self.close_current)
        for sender in (self.saver, self.starter, self.tabs):
            sender.told.connect(self.told)
        self.board.failed.connect(lambda error: show_error(self, error))
        workspace.selected.connect(self._show_selection)
        workspace.samples_dropped.connect(self._take_samples)
        self._show_selection()

    def compile_current(self) -> None:
        self._commit_typing()
        if self._workspace.current and self.panel.compile.isEnabled() and not self._workspace.results:
            self._compile([self._workspace.current])

    def compile_all(self) -> None:
        self._commit_typing()
        self._compile(self._workspace.models)

    def close_current(self) -> None:
        if self._workspace.current is None:
            return
        model = self._workspace.state.holder_of(self._workspace.current)
        if self.tabs.confirm_close(model):
            self.tabs.forget(model)
            self._workspace.close(model)

    def confirm_close(self) -> bool:
        if not self.tabs.confirm_close():
            return False
        if not self.board.unfinished:
            return True
        detail = "Closing cancels what is left. Earlier outputs are kept."
        return bool(ask(self, "A job is still running.", detail, "Stop and close"))

    def shutdown(self) -> None:
        self.board.close()
        self.pool.close()
        self.tabs.shutdown()
        self._workspace.shutdown()

    def _show_selection(self) -> None:
        """Jobs go on after the last model is closed."""
        is_open = self._workspace.current is not None
        self._centre.setCurrentWidget(self.tabs if is_open else self._no_model)
        self.panel.setVisible(is_open and not self._workspace.results)

    def _ask_for_samples(self) -> None:
        """For the selected result's job."""
        if take_up(self, self._workspace):
            self.panel.ask_for_samples()

    def _take_samples(self, path: str) -> None:
        """They are for whatever is in view."""
        if self._workspace.current is None:
            show_error(self, WorkbenchError("These look like samples, and no model is open.", "Drop the model first."))
        elif self.tabs.try_file(path):
            return
        elif len(self._workspace.results) == 1:
            self.starter.evaluate(path)
        else:
            self._workspace.select(self._workspace.current)
            self._workspace.change(samples=path)

    def _commit_typing(self) -> None:
        """A shortcut, unlike a click, leaves the focus in a field whose value is not committed yet."""
        if typing := self.focusWidget():
            typing.clearFocus()
            typing.setFocus()
        if advanced := self.panel.advanced:
            advanced.commit()

    def _compile(self, models: Sequence[OpenModel]) -> None:
        if all(self.tabs.settle_config(model, "Compile") for model in models):
            self.starter.compile(models)
