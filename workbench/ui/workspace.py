"""The workspace with signals, and with what is selected in it. Panels show this state and ask it for changes."""

import functools
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication

from workbench.app.workspace.examining import Examination, Examiner
from workbench.app.workspace.finding import Found, find, restore
from workbench.app.workspace.history import History
from workbench.app.workspace.model import OpenModel
from workbench.app.workspace.reading import Reading, read_model
from workbench.app.workspace.result import Result
from workbench.app.workspace.workspace import Workspace
from workbench.base.errors import WorkbenchError, joined
from workbench.graph.model.description import Description
from workbench.records.report.report import Report
from workbench.records.request.obstacle import Obstacle
from workbench.ui.background import Background
from workbench.ui.loading import load_libraries
from workbench.ui.preferences import Preferences

MOST_COMPARED = 12
_SOURCE_CHECK_MS = 2000


class QtWorkspace(QObject):
    listed = Signal()
    """Models or results came or went."""
    refreshed = Signal(object)
    """With results whose figures or presence may have changed."""
    selected = Signal()
    changed = Signal()
    """Anything about what is selected, the selection included."""
    examined = Signal()
    """What stops the selected model's job, or which targets are ready, is known anew."""
    opened = Signal(object)
    samples_dropped = Signal(str)
    failed = Signal(object)
    not_stored = Signal(str)

    def __init__(self, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self.state = Workspace(History(lambda error: self.not_stored.emit(f"The history was not saved. {error}")))
        self.current: OpenModel | None = None
        self.results: list[Result] = []
        """The selected ones. With none, the model itself is selected."""
        self.reports: list[Report | WorkbenchError] = []
        """Theirs, once they are read."""
        self._preferences = preferences
        self._examiner = Examiner()
        self._waiting_paths: list[str] = []
        self._restorer, self._finder, self._reader, self._loader = (Background(self) for _ in range(4))
        self._source_checker, self._examining, self._surveying = (Background(self) for _ in range(3))
        self._is_surveyed = False
        self.unready_targets: frozenset[str] = frozenset()
        app = QGuiApplication.instance()
        assert isinstance(app, QGuiApplication)
        app.applicationStateChanged.connect(self._examine_on_return)
        # A file watcher would miss network drives and replaced folders, and on Windows it locks what it watches.
        timer = QTimer(self, interval=_SOURCE_CHECK_MS)
        timer.timeout.connect(self._check_sources)
        timer.start()

    @property
    def models(self) -> list[OpenModel]:
        return self.state.models

    @property
    def busy(self) -> bool:
        return self.is_reading or self._examining.busy

    @property
    def is_reading(self) -> bool:
        return any(each.busy for each in (self._restorer, self._finder, self._reader, self._loader))

    @property
    def report(self) -> Report | None:
        """That of the one selected result."""
        return self.reports[0] if len(self.reports) == 1 and isinstance(self.reports[0], Report) else None

    def restore(self) -> None:
        def bring_back(found: Found) -> None:
            self.state.restore(found)
            self.listed.emit()
            self._check_sources()
            if self.current is None and self.models and not self._finder.busy:
                self.select(self.models[-1])

        self._restorer.run(lambda: restore(self.state.history), bring_back, self.failed.emit)

    def open(self, paths: Sequence[str]) -> None:
        self._waiting_paths += paths  # a newer search supersedes an older one, so it takes over its paths
        paths, defaults = list(self._waiting_paths), self._preferences.defaults

        def search() -> Found:
            load_libraries()
            self._restorer.wait()  # a model that is coming back keeps its edits
            return find(paths, defaults)

        self._finder.run(search, self._add, lambda error: self._add(Found(errors=[error])))

    def select(self, model: OpenModel | None, results: Sequence[Result] = ()) -> None:
        self.current, self.results, self.reports = model, list(results[:MOST_COMPARED]), []
        self._reader.forget()
        self._loader.forget()
        if self.results:
            self._loader.run(functools.partial(_load, self.results), self._show_reports, self.failed.emit)
        elif model:
            self._read(model, None)  # the file may have changed since it was last shown
        self.examine()
        self.selected.emit()
        self.changed.emit()

    def reload(self, result: Result) -> None:
        """After something was added to its report."""
        if result in self.results:
            self.select(self.current, self.results)
        else:
            Background(self).run(functools.partial(_load, [result]), lambda _: self._keep([result]), self.failed.emit)

    def close(self, model: OpenModel) -> None:
        position = self.models.index(model)
        self.state.close(model)
        self.listed.emit()
        if self.current is model or self.current in model.parts:
            self.select(self.models[min(position, len(self.models) - 1)] if self.models else None)

    def forget_results(self) -> None:
        for result in self.results:
            self.state.forget(result)
        self.listed.emit()
        self.select(self.current)

    def rename(self, result: Result, name: str) -> None:
        self.state.rename(result, name)
        self.listed.emit()
        self.changed.emit()

    def change(self, **fields: Any) -> None:
        """Set fields of the current model's request. Those that models share are remembered, unless a recipe's."""
        current = self.current
        if current is None:
            return
        before = current.request
        try:
            if shared := self.state.change(current, **fields):
                self._preferences.set_defaults(**shared)
        except WorkbenchError as error:
            self.failed.emit(error)
        after = current.request
        if after.data != before.data or any(
            after.get(name) != before.get(name) for name in ("edits", "parts", "pipeline")
        ):
            self._read(current, current.reading.original)
        self.examine()
        self.changed.emit()

    def examine(self) -> None:
        """Find what stops the selected model's job."""
        model = self.current
        if model is None or self.results:
            self._examining.forget()
            return
        request = model.job_request()

        def work() -> Examination:
            load_libraries()
            return self._examiner.examine(request)

        def show(found: Examination) -> None:
            model.examination = found
            self.examined.emit()

        self._examining.run(work, show, lambda error: show(Examination((Obstacle("model", error),))))

    def survey_targets(self) -> None:
        """Once, when the user is about to choose a target: it takes a child process."""

        def show(unready: frozenset[str]) -> None:
            self.unready_targets = unready
            self.examined.emit()

        if not self._is_surveyed:
            self._is_surveyed = True
            self._surveying.run(self._examiner.unready_targets, show, lambda _: None)

    def forget_targets(self) -> None:
        """After the user may have set one up."""
        self._examiner.forget_targets()
        self._is_surveyed = False
        self.survey_targets()
        self.examine()

    def set_config_unsaved(self, folder: OpenModel, is_unsaved: bool) -> None:
        folder.has_unsaved_config = is_unsaved
        self.examined.emit()

    def started(self, model: OpenModel) -> None:
        """Passing the cache by is for one job."""
        if model.request.force:
            self.state.change(model, force=False)
            self.changed.emit()

    def shutdown(self) -> None:
        self._examiner.close()
        for each in (self._examining, self._surveying):
            each.forget()
        self.state.history.flush()

    def edit(self, **fields: Any) -> None:
        if self.current:
            edits = self.current.request.edits
            try:
                edits = edits.with_sizes(fields.pop("dims", edits.sizes))
            except WorkbenchError as error:
                self.failed.emit(error)
            self.change(edits=replace(edits, **fields))

    def take_up(self) -> None:
        """Go from the selected result to its model, set up as that job."""
        model, report = self.current, self.report
        if model and report:
            try:
                self.state.take_up(model, report)
            except WorkbenchError as error:
                self.failed.emit(error)
            self.select(model)

    def record(self, model: OpenModel, report: Report, *, show: bool) -> None:
        result = self.state.record(model, report)
        self.listed.emit()
        if show or any(each.key == result.key for each in self.results):
            self.select(model, [result])

    def reread(self, folder: OpenModel) -> None:
        """After its config was saved, a folder may have other parts."""
        folder.list_parts()
        self.listed.emit()
        self.select(self.current if self.current in list(self.state.all_models()) else folder)

    def _add(self, found: Found) -> None:
        self._waiting_paths.clear()
        self.state.add(found)
        if found.models or found.results:
            self._preferences.remember([model.path for model in found.models])
            self.listed.emit()
        if found.models:
            self.select(self.state.model_at(found.models[0].path))
            self.opened.emit(self.current)
        elif found.results:
            self.select(self.state.model_at(found.results[0].model), found.results)
        if found.samples:
            self.samples_dropped.emit(found.samples[0])
        if found.errors:
            self.failed.emit(joined(found.errors))

    def _examine_on_return(self, state: Qt.ApplicationState) -> None:
        """Another program may have mended a file or made a folder."""
        if state == Qt.ApplicationState.ApplicationActive and self.current and self.current.obstacles():
            self.examine()

    def _check_sources(self) -> None:
        """In the background, since a file that was touched is read whole, once."""
        if self._source_checker.busy:
            return
        results = self.state.listed_results()
        self._source_checker.run(
            lambda: [result for result in results if result.follow_source()], self._show_changes, lambda _: None
        )

    def _show_changes(self, results: list[Result]) -> None:
        listed = self.state.listed_results()  # one may have been replaced or removed meanwhile
        if still_listed := [result for result in results if result in listed]:
            self._keep(still_listed)
        if any(result in self.results for result in results):
            self._loader.run(functools.partial(_load, self.results), self._show_reports, self.failed.emit)

    def _read(self, model: OpenModel, original: Description | None) -> None:
        def show(reading: Reading) -> None:
            model.reading = reading
            self.changed.emit()

        request = model.request

        def read() -> Reading:
            load_libraries()
            return read_model(request, original)

        self._reader.run(read, show, lambda error: show(Reading(original, error=error)))

    def _show_reports(self, reports: list[Report | WorkbenchError]) -> None:
        self.reports = reports
        self._keep(self.results)
        self.changed.emit()

    def _keep(self, results: Sequence[Result]) -> None:
        """Reading a report may have brought its row up to date."""
        for result in results:
            self.state.history.keep_result(result)
        self.refreshed.emit(list(results))


def _load(results: Sequence[Result]) -> list[Report | WorkbenchError]:
    reports: list[Report | WorkbenchError] = []
    for result in results:
        try:
            reports.append(result.load())
        except WorkbenchError as error:
            reports.append(error)
    return reports
