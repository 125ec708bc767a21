"""The cards of the Result page."""

import contextlib
import functools
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFrame, QGridLayout, QHBoxLayout, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.base.files import read_small
from workbench.base.wording import counted
from workbench.records.report.attention import attention_title
from workbench.records.report.sections import Attention, Bar, Figure, Headline, Section
from workbench.records.request.wording import naming_controls
from workbench.ui.cards import Card, CodeView, Table, paragraph, with_icon
from workbench.ui.charts import BarChart
from workbench.ui.icons import Icon, tone_icon
from workbench.ui.result.exhibits import ExhibitView
from workbench.ui.result.thumbnails import show_thumbnails
from workbench.ui.widgets import button, label, named

_MOST_ITEMS = 8
_MOST_LINES = 40
_LONGEST_LARGE_TITLE = 100
_LANGUAGES = {
    "run.py": "Python program",
    "Program.cs": "C# program",
    "main.cpp": "C++ program",
    "npu_loader.py": "Python loader",
    "NpuLoader.cs": "C# loader",
    "npu_loader.h": "C++ loader",
}


class HeadlineView(QWidget):
    def __init__(self, headline: Headline) -> None:
        super().__init__()
        self.title = paragraph(naming_controls(headline.title), headline.tone)
        is_long = len(headline.title) > _LONGEST_LARGE_TITLE
        self.title.setStyleSheet("font-weight: 600" if is_long else "font-size: 12pt; font-weight: 600")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 6, 0, 6)
        grid.setHorizontalSpacing(10)
        grid.setVerticalSpacing(2)
        grid.setColumnStretch(1, 1)
        grid.addWidget(Icon(*tone_icon(headline.tone), side=30), 0, 0, 2 if headline.detail else 1, 1)
        grid.addWidget(self.title, 0, 1)
        if headline.detail:
            grid.addWidget(paragraph(naming_controls(headline.detail)), 1, 1)


class FigureCard(QFrame):
    def __init__(self, figure: Figure) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.setAccessibleName(f"{figure.title}: {figure.value}")
        value = label(figure.value, figure.tone)
        value.setStyleSheet("font-size: 18pt; font-weight: 600")
        self._detail = paragraph(figure.detail, "muted")
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(14, 10, 14, 10)
        self._column.setSpacing(2)
        self._column.addLayout(with_icon(Icon(figure.id), label(figure.title, "muted")))
        for widget in (value, self._detail):
            self._column.addWidget(widget)
        self._column.addStretch()

    def offer(self, action: QWidget) -> None:
        self._detail.hide()
        row = QHBoxLayout()
        self._column.insertLayout(3, row)
        row.addWidget(action)
        row.addStretch()


class AttentionCard(Card):
    remedy_chosen = Signal(object)
    samples_requested = Signal()
    float_export_requested = Signal()
    node_chosen = Signal(str)

    def __init__(self, items: Sequence[Attention]) -> None:
        super().__init__(attention_title(items))
        for item in items[:_MOST_ITEMS]:
            self.body.addSpacing(4)
            row = QHBoxLayout()
            self.body.addLayout(row)
            title = paragraph(item.title, item.tone)
            title.setStyleSheet("font-weight: 600")
            row.addLayout(with_icon(Icon(*tone_icon(item.tone)), title), 1)
            role = "primary" if item.tone else ""
            if item.node:
                row.addWidget(button("Show in the graph", functools.partial(self.node_chosen.emit, item.node)))
            if item.asks_for_samples:
                row.addWidget(button("Give samples…", self.samples_requested.emit, "" if item.remedy else role))
            if item.asks_for_float_export:
                row.addWidget(button("Get the float export…", self.float_export_requested.emit, role))
            if item.remedy:
                row.addWidget(button(item.remedy.label, functools.partial(self.remedy_chosen.emit, item.remedy), role))
            self.add_text(naming_controls(item.text))
            if item.operators:
                self.add_text(item.operators, "muted")
            advice = item.remedy.advice if item.remedy else item.advice
            if item.remedy and item.asks_for_samples:
                advice = f"{item.advice} {advice}"
            if advice and not item.asks_for_float_export:
                self.add_text(naming_controls(advice), "muted")
        more = len(items) - _MOST_ITEMS
        if more > 0:
            self.add_text(f"The Graph tab and the report list {counted(more, 'further cause')}.", "muted")


class SectionCard(Card):
    node_chosen = Signal(str)
    copy_requested = Signal(str)

    def __init__(self, section: Section, folder: Path | None) -> None:
        super().__init__(section.title)
        self.setObjectName(section.id)
        if lines := section.paragraphs:
            if len(lines) > _MOST_LINES:
                lines = [*lines[:_MOST_LINES], f"The report has {len(lines) - _MOST_LINES:,} more."]
            self.add_text("\n".join(map(naming_controls, lines)))
        if table := section.table:
            view = Table(table.headers, table.rows, table.numeric)
            self.body.addWidget(view)
            if any(each.picture for each in table.exhibits):
                self.body.insertWidget(self.body.indexOf(view), ExhibitView(view, table.exhibits))
            elif table.exhibits:  # texts differ in height, and would move the table from under the pointer
                self.body.addWidget(ExhibitView(view, table.exhibits))
            else:
                show_thumbnails(view, table.pictures)
        if bars := section.bars:
            self.add_text(section.bars_title, "muted")
            chart = BarChart(section.bars_title)
            self.body.addWidget(chart)
            chart.show_bars(bars)
            chart.clicked.connect(lambda at: self._choose(bars[at]))
        if section.code:
            self._add_code(section, folder)
        if section.is_folded:
            self.fold()

    def _choose(self, bar: Bar) -> None:
        if bar.node:
            self.node_chosen.emit(bar.node)

    def _add_code(self, section: Section, folder: Path | None) -> None:
        view = CodeView(section.code, section.title)
        if section.programs and folder:
            chooser = named(QComboBox(), "Code to show")
            self.add_action(chooser)
            chooser.addItem("Loading it in Python", section.code)
            for name in section.programs:
                with contextlib.suppress(WorkbenchError, UnicodeDecodeError):
                    chooser.addItem(
                        _LANGUAGES.get(Path(name).name, name), read_small(folder / name).decode("utf-8-sig")
                    )
            chooser.currentIndexChanged.connect(lambda: view.show_code(chooser.currentData()))
        self.add_action(
            named(button("Copy", lambda: self.copy_requested.emit(view.toPlainText() + "\n")), f"Copy: {section.title}")
        )
        self.body.addWidget(view)
