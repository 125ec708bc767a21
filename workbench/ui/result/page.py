"""The Result page: four figures, what needs attention, and then the details, as in the HTML report."""

import functools
import os
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QScrollArea, QVBoxLayout, QWidget

from workbench.app.workspace.model import OpenModel
from workbench.app.workspace.result import Result
from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, shown
from workbench.graph.model.finding import LOG, PAGE
from workbench.records.report.attention import ESTIMATE, attention
from workbench.records.report.figures import figures
from workbench.records.report.headline import headline
from workbench.records.report.outline import sections
from workbench.records.report.reading import least_versions
from workbench.records.report.report import Report
from workbench.records.report.sections import Section
from workbench.records.report.stored_request import is_chat
from workbench.records.request.wording import naming_controls
from workbench.stages.handoff.folder import CHECK_INDEX, CHECK_PROMPTS
from workbench.targets.registry import target_label
from workbench.targets.shortfall import installed_versions, shortfall
from workbench.ui.cards import paragraph
from workbench.ui.icons import IconButton
from workbench.ui.result.evaluate_dialog import EvaluateDialog
from workbench.ui.result.parts import AttentionCard, FigureCard, HeadlineView, SectionCard
from workbench.ui.widgets import ElidedLabel, button, named


class ResultPage(QScrollArea):
    edit_requested = Signal()
    rename_requested = Signal()
    forget_requested = Signal()
    remedy_chosen = Signal(object)
    samples_requested = Signal()
    float_export_requested = Signal(str)
    """With the source's folder."""
    evaluate_requested = Signal(object, object)
    check_requested = Signal()
    export_requested = Signal(bool, bool)
    """Whether as a zip, and whether with the programs."""
    save_page_requested = Signal()
    save_recipe_requested = Signal()
    node_chosen = Signal(str)
    told = Signal(str)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Result")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._shown: object = None
        self._name = ""
        self._folder: Path | None = None
        self._sections_to_add: list[Section] = []
        self._adder = QTimer(self, interval=1)
        self._adder.timeout.connect(self._add_next_section)

    def show_result(self, model: OpenModel, result: Result, report: Report | WorkbenchError) -> None:
        if report is self._shown and result.name == self._name:
            return
        self._shown, self._name = report, result.name
        self._folder = absolute(result.folder) if result.folder else None
        self._sections_to_add = []
        page = QWidget(self.viewport())  # moving it there later would style all its widgets again
        self._column = column = QVBoxLayout(page)
        column.setContentsMargins(12, 10, 12, 12)
        column.setSpacing(8)
        title, place = ElidedLabel("title"), ElidedLabel("muted")
        job = f"{model.title} for {target_label(report.target)}" if isinstance(report, Report) else model.title
        title.setText(result.name or job)
        facts = job if result.name else "", result.created[:16].replace("T", " "), result.folder
        place.setText("  ·  ".join(filter(None, facts)))
        head = QHBoxLayout()
        column.addLayout(head)
        names = QVBoxLayout()
        names.setSpacing(0)
        names.addWidget(title)
        names.addWidget(place)
        head.addLayout(names, 1)
        if isinstance(report, Report):
            self._add_actions(head, model, report)
            self._add_report(column, report)
        else:
            head.addWidget(button("Remove from the list", self.forget_requested.emit))
            self.verdict = paragraph(report.message, "warning")
            column.addWidget(self.verdict)
            column.addWidget(paragraph(naming_controls(report.advice)))
        column.addStretch()
        if old := self.takeWidget():
            old.deleteLater()  # one of its buttons may be in the middle of a click
        self.setWidget(page)

    def _add_actions(self, row: QHBoxLayout, model: OpenModel, report: Report) -> None:
        can_ship = bool(report.output)
        row.addWidget(button("Edit and run again", self.edit_requested.emit, "" if can_ship else "primary"))
        if can_ship and (_transcribes(report) or not report.generates_text or is_chat(report)):
            row.addWidget(button("Evaluate…", functools.partial(self._evaluate, model, report)))
        if self._folder:
            reveal = named(button("", lambda: self._open(""), icon="folder"), "Open folder")
            reveal.setToolTip("Open folder")
            row.addWidget(reveal)
        more = QPushButton("More")
        row.addWidget(more)
        self.menu = menu = QMenu(more)
        more.setMenu(menu)
        if any(file.name.endswith((CHECK_INDEX, CHECK_PROMPTS)) for file in report.files):
            menu.addAction("Check it on this machine", self.check_requested.emit)
        if self._folder:
            menu.addAction("Open the report", lambda: self._open(PAGE))
            menu.addAction("Open the compiler's log", lambda: self._open(LOG))
        menu.addAction("Save the report as…", self.save_page_requested.emit)
        menu.addAction("Save the job as a recipe…", self.save_recipe_requested.emit)
        if report.command:
            menu.addAction("Copy the command", lambda: self._copy(report.command))
        menu.addSeparator()
        menu.addAction("Rename…", self.rename_requested.emit)
        menu.addAction("Remove from the list", self.forget_requested.emit)
        if can_ship:
            export = IconButton("Export", "export", "primary")
            row.addWidget(export)
            self.export_menu = QMenu(export)
            export.setMenu(self.export_menu)
            emit = self.export_requested.emit
            self.export_menu.addAction("For a developer: a zip with the sample programs…", lambda: emit(True, True))
            self.export_menu.addAction("The files to ship, as a zip…", lambda: emit(True, False))
            self.export_menu.addAction("The files to ship, as a folder…", lambda: emit(False, False))

    def _add_report(self, column: QVBoxLayout, report: Report) -> None:
        conclusion = HeadlineView(headline(report))
        self.verdict = conclusion.title
        column.addWidget(conclusion)
        too_old = shortfall(least_versions(report), installed_versions()) if report.output else None
        if too_old:
            column.addWidget(paragraph(naming_controls(str(too_old)), "warning"))
        if report.placement.npu_nodes + report.placement.cpu_nodes:
            row = QHBoxLayout()
            column.addLayout(row)
            for figure in figures(report):
                card = FigureCard(figure)
                row.addWidget(card, 1)
                if figure.id == "latency" and not figure.is_known and report.status == "done":
                    card.offer(button(ESTIMATE.label, lambda: self.remedy_chosen.emit(ESTIMATE)))
        if items := attention(report):
            needs = AttentionCard(items)
            column.addWidget(needs)
            needs.remedy_chosen.connect(self.remedy_chosen)
            needs.samples_requested.connect(self.samples_requested)
            needs.float_export_requested.connect(lambda: self.float_export_requested.emit(report.source))
            needs.node_chosen.connect(self.node_chosen)
        self._sections_to_add = list(sections(report))
        self._adder.start()

    @property
    def is_complete(self) -> bool:
        return not self._sections_to_add

    def _add_next_section(self) -> None:
        """One in each turn of the event loop, since all at once would stall the window."""
        if self.is_complete:
            self._adder.stop()
            return
        details, column = SectionCard(self._sections_to_add.pop(0), self._folder), self._column
        column.insertWidget(column.count() - 1, details)
        details.show()
        details.node_chosen.connect(self.node_chosen)
        details.copy_requested.connect(self._copy)

    def _evaluate(self, model: OpenModel, report: Report) -> None:
        earlier = report.evaluation.path if report.evaluation else model.request.data.samples
        dialog = EvaluateDialog(self, model.request.replace(samples=earlier or None), is_chat=is_chat(report))
        dialog.accepted.connect(lambda: self.evaluate_requested.emit(*dialog.chosen()))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _open(self, name: str) -> None:
        assert self._folder
        path = self._folder / name
        if not (os.path.exists(path) and QDesktopServices.openUrl(QUrl.fromLocalFile(shown(path)))):
            self.told.emit(f"Cannot open {shown(path)}. It may have been moved.")

    def _copy(self, text: str) -> None:
        QGuiApplication.clipboard().setText(text)
        self.told.emit("Copied.")


def _transcribes(report: Report) -> bool:
    if not (report.generates_text and report.folder):
        return False
    from workbench.plans.seq2seq.manifest import takes_audio

    return takes_audio(absolute(report.output or ""))
