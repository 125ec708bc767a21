"""Save the current model with its edits, its whole job as a recipe, or a result's report or files."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from workbench.app.workspace.workspace import job_of
from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, atomic_write, shown
from workbench.base.wording import counted
from workbench.jobs.planning import with_settings
from workbench.records.report.quantization import quantization_sentence
from workbench.records.request.recipe import SUFFIX, write_recipe
from workbench.records.request.wording import naming_controls
from workbench.stages.context import Context
from workbench.ui.background import Background
from workbench.ui.jobs.board import JobBoard
from workbench.ui.widgets import show_error
from workbench.ui.workspace import QtWorkspace


class Saver(QObject):
    told = Signal(str)

    def __init__(self, workspace: QtWorkspace, board: JobBoard, window: QWidget) -> None:
        super().__init__(window)
        self._workspace = workspace
        self._window = window
        self._board = board

    def save_model(self) -> None:
        model = self._workspace.current
        if model is None:
            return
        request = model.job_request()
        suggestion = absolute(request.output or ".") / f"{request.name}-edited.onnx"
        path = self._choose("Save the edited model", shown(suggestion), "ONNX models (*.onnx)", ".onnx")
        if not path:
            return

        def save(context: Context) -> str:
            from workbench.jobs.export import export
            from workbench.plans.sources import source_of

            result = export(context, source_of(request.source), path, request)
            judged = [quantization_sentence(result.quantization)] if result.quantization else []
            return " ".join([f"Saved {result.files[0]}.", *judged, *map(naming_controls, result.notes)])

        self._board.submit_task(f"Saving {absolute(path).name}", save, self.told.emit)

    def save_recipe(self) -> None:
        model = self._workspace.current
        if model is None:
            return
        report = self._workspace.report
        request = job_of(report, model) if report else model.job_request()
        suggestion = model.path if model.from_recipe else absolute(request.source).parent / f"{request.name}{SUFFIX}"
        if path := self._choose("Save the job as a recipe", shown(suggestion), "Recipes (*.json)", ".json"):
            try:
                write_recipe(with_settings(request, {}), path)
            except WorkbenchError as error:
                self._fail(error)
            else:
                self.told.emit(f"Saved {path}.")

    def save_page(self) -> None:
        model, report = self._workspace.current, self._workspace.report
        if model is None or report is None:
            return
        suggestion = absolute(model.request.output) / f"{model.request.name}-{report.target}.html"
        path = self._choose("Save the report", shown(suggestion), "Web pages (*.html)", ".html")
        if not path:
            return

        def save() -> str:
            from workbench.records.report.page import render_page

            with atomic_write(absolute(path)) as file:
                file.write(render_page(report).encode())
            return f"Saved {path}."

        Background(self).run(save, self.told.emit, self._fail)

    def export(self, as_zip: bool, programs: bool) -> None:
        report = self._workspace.report
        if report is None or report.folder is None:
            return
        folder = report.folder
        if as_zip:
            path = self._choose("Export the files to ship", f"{folder}.zip", "Zip files (*.zip)", ".zip")
        else:
            path = self._choose("Export the files to ship into a new folder", f"{folder}-to-ship", "", "")
        if not path:
            return

        def save(context: Context) -> str:
            from workbench.jobs.outputs import open_output
            from workbench.jobs.shipping import export_shipped

            # The dialog has asked about replacing.
            done = export_shipped(context, open_output(folder), path, overwrite=True, programs=programs)
            return " ".join(
                [f"Exported {counted(len(done.files), 'file')} to {done.path}.", *map(naming_controls, done.notes)]
            )

        self._board.submit_task(f"Exporting {absolute(path).name}", save, self.told.emit)

    def _choose(self, title: str, suggestion: str, kinds: str, suffix: str) -> str:
        dialog = QFileDialog(self._window, title, suggestion, kinds)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffix)
        path = dialog.selectedFiles()[0] if dialog.exec() else ""
        dialog.deleteLater()
        return path

    def _fail(self, error: WorkbenchError) -> None:
        self.told.emit("")
        show_error(self._window, error)
