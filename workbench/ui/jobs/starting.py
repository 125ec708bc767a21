"""Start the window's jobs: ask what must be asked, and show each result when it is there."""

import functools
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QInputDialog, QWidget

from workbench.app.workspace.model import OpenModel
from workbench.app.workspace.starting import plan_start
from workbench.app.workspace.workspace import job_of
from workbench.base.errors import WorkbenchError, joined
from workbench.jobs.outputs import open_output
from workbench.records.report.headline import headline
from workbench.records.report.report import Report
from workbench.records.request.remedy import Remedy
from workbench.stages.context import Context
from workbench.ui.jobs.board import JobBoard
from workbench.ui.widgets import ask, show_error, tooltip
from workbench.ui.workspace import QtWorkspace


class Starter(QObject):
    told = Signal(str)

    def __init__(self, workspace: QtWorkspace, board: JobBoard, window: QWidget) -> None:
        super().__init__(window)
        self._workspace, self._board, self._window = workspace, board, window
        self._selections = 0
        """A new result is shown only if the selection has not changed since its job started."""
        workspace.selected.connect(self._count_selection)

    def compile(self, models: Sequence[OpenModel], *, may_replace: bool = True) -> None:
        start = plan_start([(model.job_request(), model) for model in models], self._board.requests)
        choice: str | None = "Keep both"
        if may_replace and start.clashes:
            others = f" More names are taken: {len(start.clashes) - 1}." if len(start.clashes) > 1 else ""
            detail = "Keep both to compare them. Replacing keeps the earlier output until the new one is complete."
            choice = ask(self._window, start.clashes[0] + others, detail, "Keep both", "Replace")
        if choice:
            self.told.emit("")  # how the last job ended would seem to be about this one
            for request, model in start.requests(replacing=choice == "Replace"):
                self._board.submit(request, functools.partial(self._record, model, self._selections))
                self._workspace.started(model)
        if start.errors:
            show_error(self._window, joined(start.errors))

    def run_remedy(self, remedy: Remedy) -> None:
        """Run the selected result's job again with that change, as a further result."""
        model, report, value = self._workspace.current, self._workspace.report, None
        if model is None or report is None:
            return
        if remedy.open_step:
            value = self._ask_value(remedy)
            if value is None:
                return
        try:
            model.request = remedy.apply(job_of(report, model), value)
        except WorkbenchError as error:
            show_error(self._window, error)
            return
        self._workspace.state.change(model)
        self.compile([model], may_replace=False)

    def evaluate(self, samples: str | None, **options: Any) -> None:
        """The selected result."""
        [result], model = self._workspace.results, self._workspace.current
        folder = result.folder
        if not folder or model is None:
            self.told.emit("This job left nothing to evaluate.")
            return
        reading = {name: value for name, value in msgspec.to_builtins(model.request.data).items() if name != "samples"}

        def work(context: Context) -> object:
            from workbench.jobs.evaluation.evaluating import evaluate_output

            return evaluate_output(context, folder, {**reading, **options, "samples": samples})

        self._board.submit_task(
            f"Evaluating {Path(folder).name}", work, lambda _: self._workspace.reload(result), "Stop"
        )

    def check(self) -> None:
        """The selected result."""
        [result] = self._workspace.results
        folder = result.folder or ""

        def work(context: Context) -> object:
            from workbench.jobs.evaluation.checking import run_check

            return run_check(context, open_output(folder))

        self._board.submit_task(
            f"Checking {Path(folder).name}", work, lambda _: self._workspace.reload(result), "Cancel"
        )

    def _ask_value(self, remedy: Remedy) -> str | None:
        dialog = QInputDialog(self._window)
        dialog.setWindowTitle(remedy.label.rstrip("…"))
        dialog.setLabelText(tooltip(textwrap.fill(remedy.advice, 70)))
        dialog.setTextValue(remedy.proposal or "")
        dialog.setOkButtonText("Compile")
        value = dialog.textValue().strip() if dialog.exec() else ""
        dialog.deleteLater()
        return value or None

    def _count_selection(self) -> None:
        self._selections += 1

    def _record(self, model: OpenModel, selections: int, report: Report) -> None:
        if report.status == "cancelled":
            self.told.emit("Cancelled. Nothing was written.")
            return
        is_awaited = selections == self._selections and model is self._workspace.current
        self._workspace.record(model, report, show=is_awaited)
        self.told.emit("" if is_awaited else f"{model.title}: {headline(report).title}")
