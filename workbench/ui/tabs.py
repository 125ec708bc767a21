"""The centre tabs. Each is built when it is first shown, so that opening a model pays for one only."""

from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QStackedWidget, QTabWidget, QWidget

from workbench.app.workspace.model import OpenModel
from workbench.app.workspace.reading import Reading
from workbench.app.workspace.result import Result
from workbench.app.workspace.workspace import steps_at_stake
from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute
from workbench.records.report.attention import UNSHARED
from workbench.records.report.report import Report
from workbench.records.report.stored_request import request_of
from workbench.records.request.edits import EDITS
from workbench.records.request.remedy import Remedy
from workbench.records.request.unused import out_of_scope
from workbench.ui.jobs.starting import Starter
from workbench.ui.overview import Overview
from workbench.ui.result.questions import rename, take_up
from workbench.ui.saving import Saver
from workbench.ui.widgets import ask
from workbench.ui.workspace import QtWorkspace

if TYPE_CHECKING:
    from workbench.ui.config.tab import ConfigTab
    from workbench.ui.edit.tab import EditTab
    from workbench.ui.graph.tab import GraphTab
    from workbench.ui.result.compare import ComparePage
    from workbench.ui.result.page import ResultPage
    from workbench.ui.try_it.tab import TryTab

W = TypeVar("W", bound=QWidget)

TITLES = ("Result", "Compare", "Overview", "Graph", "Edit", "GenAI config", "Try it")
RESULT, COMPARE, OVERVIEW, GRAPH, EDIT, CONFIG, TRY_IT = range(len(TITLES))


class Tabs(QTabWidget):
    told = Signal(str)
    samples_requested = Signal()
    float_export_requested = Signal(str)

    def __init__(self, workspace: QtWorkspace, starter: Starter, saver: Saver) -> None:
        super().__init__()
        self.setAccessibleName("Views")
        self._workspace, self._starter, self._saver = workspace, starter, saver
        self._pages = [QStackedWidget() for _ in TITLES]
        for page, title in zip(self._pages, TITLES, strict=True):
            self.addTab(page, title)
        self.overview = self._put(OVERVIEW, Overview())
        self.configs: dict[OpenModel, ConfigTab] = {}
        self._edited_model: OpenModel | None = None
        self._offered: list[int] = []

        self.currentChanged.connect(self._refresh)
        workspace.changed.connect(self._refresh)
        workspace.opened.connect(lambda model: self.setCurrentIndex(CONFIG if model.is_genai_folder else OVERVIEW))
        self._refresh()

    def show_tab(self, index: int) -> None:
        """The Overview's key stands for the first tab of any selection."""
        if self._offered and (index in self._offered or index == OVERVIEW):
            self.setCurrentIndex(index if index in self._offered else self._offered[0])

    def try_file(self, path: str) -> bool:
        return self.currentIndex() == TRY_IT and self.try_it.try_file(path)

    def settle_config(self, model: OpenModel, verb: str) -> bool:
        """Before something reads the model's config from disk. False if the user cancels."""
        tab = self.configs.get(model)
        if tab is None or not tab.is_modified():
            return True
        save, question = f"Save and {verb.lower()}", f"The config of {model.title} has unsaved changes."
        choice = ask(self, question, "Only the saved file is read.", save, f"{verb} without them")
        return tab.save() if choice == save else bool(choice)

    def show_checks(self) -> None:
        if model := self._workspace.current:
            self.setCurrentIndex(CONFIG)
            tab = self._config(model)
            tab.show_page(tab.checks)

    def save_config(self) -> None:
        if model := self._workspace.current:
            self._config(model).save()

    def confirm_close(self, folder: OpenModel | None = None) -> bool:
        """Ask about unsaved configs: this folder's, or all."""
        return all(tab.confirm_close() for each, tab in self.configs.items() if folder in (None, each))

    def forget(self, folder: OpenModel) -> None:
        if tab := self.configs.pop(folder, None):
            tab.shutdown()
            tab.deleteLater()
        if self._pages[TRY_IT].count():
            self.try_it.stop()

    def shutdown(self) -> None:
        for folder in list(self.configs):
            self.forget(folder)
        if self._pages[TRY_IT].count():
            self.try_it.stop()
        if self._pages[GRAPH].count():
            self.graph.shutdown()
        if self._pages[EDIT].count():
            self.editor.preview.stop()

    @cached_property
    def result(self) -> "ResultPage":
        from workbench.ui.result.page import ResultPage

        page = ResultPage()
        page.edit_requested.connect(lambda: take_up(self, self._workspace))
        page.rename_requested.connect(lambda: rename(self, self._workspace))
        page.forget_requested.connect(self._workspace.forget_results)
        page.remedy_chosen.connect(self._run_remedy)
        page.samples_requested.connect(self.samples_requested)
        page.float_export_requested.connect(self.float_export_requested)
        page.check_requested.connect(self._starter.check)
        page.evaluate_requested.connect(lambda samples, options: self._starter.evaluate(samples, **options))
        page.export_requested.connect(self._saver.export)
        page.save_page_requested.connect(self._saver.save_page)
        page.save_recipe_requested.connect(self._saver.save_recipe)
        page.node_chosen.connect(self._show_node)
        page.told.connect(self.told)
        return self._put(RESULT, page)

    @cached_property
    def compare(self) -> "ComparePage":
        from workbench.ui.result.compare import ComparePage

        page = ComparePage()
        page.result_chosen.connect(self._show_result)
        return self._put(COMPARE, page)

    @cached_property
    def graph(self) -> "GraphTab":
        from workbench.ui.graph.tab import GraphTab

        graph = GraphTab()
        graph.remedy_chosen.connect(self._run_remedy)
        graph.tensor_picked.connect(self._use_tensor)
        return self._put(GRAPH, graph)

    @cached_property
    def editor(self) -> "EditTab":
        from workbench.ui.edit.tab import EditTab

        editor = EditTab()
        editor.steps_changed.connect(lambda steps: self._workspace.edit(steps=steps))
        editor.save_as_requested.connect(self._saver.save_model)
        editor.save_recipe_requested.connect(self._saver.save_recipe)
        editor.pick_tensor_requested.connect(self._pick_tensor)
        return self._put(EDIT, editor)

    @cached_property
    def try_it(self) -> "TryTab":
        from workbench.ui.try_it.tab import TryTab

        tab = TryTab(lambda model: self.settle_config(model, "Send"))
        tab.chat.unshared_requested.connect(lambda: self._run_remedy(UNSHARED))
        return self._put(TRY_IT, tab)

    def _refresh(self) -> None:
        workspace = self._workspace
        model = workspace.current
        if model is None:
            return
        holder, index = workspace.state.holder_of(model), self._offer(model)
        loaded = next(iter(workspace.reports), None)
        if workspace.results and loaded is None:
            return
        report = loaded if isinstance(loaded, Report) else None
        if index == RESULT and loaded:
            self.result.show_result(model, workspace.results[0], loaded)
        elif index == COMPARE:
            self.compare.show_results(workspace.results, workspace.reports)
        elif index == OVERVIEW:
            self.overview.show_model(model)
        elif index == GRAPH:
            self.graph.show_model(request_of(report) if report else model.job_request(), report)
        elif index == EDIT:
            self._show_edits(model)
        elif index == CONFIG:
            self._pages[CONFIG].setCurrentWidget(self._config(holder))
        elif index == TRY_IT:
            self.try_it.show_subject(holder if holder.makes_package else model, report)

    def _offer(self, model: OpenModel) -> int:
        """Show the tabs that suit the selection. Returns the current one."""
        results, reports = self._workspace.results, self._workspace.reports
        if len(results) > 1:
            offered = [COMPARE]
        elif results:
            offered = [RESULT] if any(isinstance(each, WorkbenchError) for each in reports) else [RESULT, GRAPH, TRY_IT]
        else:
            offered = [OVERVIEW, GRAPH, TRY_IT]
            if EDITS["steps"] not in out_of_scope(model.request):
                offered.append(EDIT)
            if self._workspace.state.holder_of(model).is_genai_folder:
                offered.append(CONFIG)
        if offered != self._offered:
            stays = self.currentIndex() in offered and offered[:1] == self._offered[:1]
            index = self.currentIndex() if stays else offered[0]
            self._offered = offered
            with QSignalBlocker(self):
                for each in range(len(TITLES)):
                    self.setTabVisible(each, each in offered)
                self.setCurrentIndex(index)
        return self.currentIndex()

    def _put(self, index: int, widget: W) -> W:
        self._pages[index].addWidget(widget)
        return widget

    def _show_edits(self, model: OpenModel) -> None:
        if model is not self._edited_model:
            self._edited_model = model
            self.editor.reset_history()
        reading = Reading() if self._workspace.is_reading else model.reading  # an older reading may blame another step
        self.editor.show_steps(model.request.edits.steps, reading.edited, reading.error)
        self.editor.show_values(model.reading.step_values)
        self.editor.show_job(model.request)

    def _run_remedy(self, remedy: Remedy) -> None:
        """The model follows the remedy's job, but keeps steps that the user has written since."""
        model, report = self._workspace.current, self._workspace.report
        own = steps_at_stake(model, report) if model and report else ()
        self._starter.run_remedy(remedy)
        if model and own:
            self._workspace.state.change(model, edits=replace(model.request.edits, steps=own))

    def _show_result(self, result: Result) -> None:
        self._workspace.select(self._workspace.state.model_at(result.model), [result])

    def _show_node(self, name: str) -> None:
        self.setCurrentIndex(GRAPH)
        self.graph.select_node(name)

    def _pick_tensor(self) -> None:
        self.setCurrentIndex(GRAPH)
        self.graph.start_picking()

    def _use_tensor(self, name: str) -> None:
        self.setCurrentIndex(EDIT)
        self.editor.use_tensor(name)

    def _config(self, folder: OpenModel) -> "ConfigTab":
        if folder not in self.configs:
            from workbench.ui.config.tab import ConfigTab

            self.configs[folder] = tab = self._put(CONFIG, ConfigTab())
            tab.saved.connect(lambda: self._workspace.reread(folder))
            tab.modified.connect(lambda is_modified: self._workspace.set_config_unsaved(folder, is_modified))
            tab.open(absolute(folder.request.source))
        return self.configs[folder]
