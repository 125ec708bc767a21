"""The Compare page: several results ranked, their settings side by side, and accuracy against latency or size."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QGridLayout, QScrollArea, QVBoxLayout, QWidget

from workbench.app.workspace.result import Result
from workbench.base.errors import WorkbenchError
from workbench.base.wording import counted
from workbench.jobs.comparing import Compared, compare_reports, comparison_rows, letter
from workbench.jobs.ranking import accuracies, rankings
from workbench.records.report.report import Report
from workbench.ui.cards import Card, paragraph
from workbench.ui.charts import Point, ScatterChart
from workbench.ui.result.ranking import RankingCard
from workbench.ui.widgets import ElidedLabel, label, named, show_text

_LATENCY, _SIZE = "Latency (ms)", "Size (MiB)"
_NAME_WIDTH, _COLUMN_WIDTH = 220, 130


class ComparePage(QScrollArea):
    result_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Compare")
        self._shown: object = None
        self.results: list[Compared] = []
        self._accuracies: tuple[str, list[float | None]] = "", []

    def show_results(self, results: Sequence[Result], loaded: Sequence[Report | WorkbenchError]) -> None:
        if loaded is self._shown:
            return
        self._shown = loaded
        readable = [result for result, each in zip(results, loaded, strict=True) if isinstance(each, Report)]
        reports = [each for each in loaded if isinstance(each, Report)]
        self.results = compare_reports(reports, [result.name for result in readable])
        self._accuracies = accuracies(reports)
        page = QWidget()
        column = QVBoxLayout(page)
        column.setContentsMargins(12, 10, 12, 12)
        column.setSpacing(8)
        for error in (each for each in loaded if isinstance(each, WorkbenchError)):
            column.addWidget(paragraph(error.message, "warning"))
        if reports:
            column.addWidget(label(f"{counted(len(reports), 'result')} compared", "title"))
            ranked = RankingCard([each.title for each in self.results], rankings(reports))
            ranked.opened.connect(lambda at: self.result_chosen.emit(readable[at]))
            column.addWidget(ranked)
            column.addWidget(self._table_card(reports))
            card = self._chart_card()
            column.addWidget(card)
            card.setVisible(any(each is not None for each in self._accuracies[1]))
        column.addStretch()
        if old := self.takeWidget():
            old.deleteLater()  # one of its buttons may be in the middle of a click
        self.setWidget(page)

    def _table_card(self, reports: list[Report]) -> Card:
        card, grid = Card("Settings that differ, and figures"), QGridLayout()
        card.body.addLayout(grid)
        grid.setHorizontalSpacing(18)
        grid.setColumnMinimumWidth(0, _NAME_WIDTH)
        for line, row in enumerate(comparison_rows(reports, self.results)):
            name = ElidedLabel("muted")
            name.setText(row.name)
            grid.addWidget(name, line, 0, Qt.AlignmentFlag.AlignTop)
            for at, cell in enumerate(row.cells):
                tone = row.tones[at] if row.tones else ""
                text = paragraph(cell, "muted" if row.is_aside else tone)
                text.setMinimumWidth(_COLUMN_WIDTH)
                if line == 0 or row.tones:
                    text.setStyleSheet("font-weight: 600")
                grid.addWidget(text, line, at + 1, Qt.AlignmentFlag.AlignTop)
                grid.setColumnStretch(at + 1, 1)
        return card

    def _chart_card(self) -> Card:
        card = Card("Accuracy against")
        self.axis, self.chart = named(QComboBox(), "Horizontal axis"), ScatterChart("Accuracy against latency or size")
        self._left_out = paragraph("", "muted")
        self.axis.addItems([_LATENCY, _SIZE])
        self.axis.setCurrentText(_LATENCY if all(each.latency_ms for each in self.results) else _SIZE)
        self.axis.currentTextChanged.connect(self._plot)
        card.add_action(self.axis, beside_title=True)
        card.body.addWidget(self.chart, 1)
        card.body.addWidget(self._left_out)
        self._plot()
        return card

    def _plot(self) -> None:
        by_latency = self.axis.currentText() == _LATENCY
        figure, values = self._accuracies
        points, missing = [], []
        for index, each in enumerate(self.results):
            mebibytes = (each.bytes or 0) / 2**20
            x = each.latency_ms if by_latency else mebibytes
            y = values[index]
            if x and y is not None:
                points.append(Point(letter(index), x, y))
            else:
                missing.append(letter(index))
        self.chart.show_points(points, self.axis.currentText(), figure)
        advice = "Evaluate a result for its accuracy"
        if by_latency:
            advice += ", and estimate its latency"
        note = f"Not plotted, because a value is missing: {', '.join(missing)}. {advice}."
        show_text(self._left_out, note if missing else "")
