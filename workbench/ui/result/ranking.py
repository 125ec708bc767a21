"""The card that leads the Compare page: each result's quality, size and latency, with the best of each marked."""

import functools
from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QHBoxLayout, QWidget

from workbench.jobs.comparing import letter
from workbench.jobs.ranking import Ranking, Standing
from workbench.ui.cards import paragraph, with_icon
from workbench.ui.icons import Icon
from workbench.ui.theme import colours
from workbench.ui.widgets import button, label, named, tooltip

_BAR = 6


class RankingCard(QFrame):
    opened = Signal(int)

    def __init__(self, titles: Sequence[str], rankings: Sequence[Ranking]) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.setAccessibleName("Quality, size and latency")
        grid = QGridLayout(self)
        grid.setContentsMargins(14, 12, 14, 12)
        grid.setHorizontalSpacing(22)
        grid.setVerticalSpacing(12)
        grid.setColumnStretch(0, 1)
        for row, title in enumerate(titles):
            mark = label(letter(row), "badge")
            mark.setAlignment(Qt.AlignmentFlag.AlignCenter)
            mark.setFixedSize(22, 22)
            grid.addLayout(with_icon(mark, paragraph(title, "heading")), row + 1, 0)
            show = named(button("Open", functools.partial(self.opened.emit, row)), f"Open {title}")
            grid.addWidget(show, row + 1, len(rankings) + 1)
        for column, ranking in enumerate(rankings, 1):
            grid.setColumnStretch(column, 1)
            grid.addLayout(
                with_icon(Icon(ranking.standings[0].figure.id), paragraph(ranking.title, "muted")), 0, column
            )
            for row, standing in enumerate(ranking.standings, 1):
                grid.addWidget(_Cell(standing), row, column)
        if notes := " ".join(each.note for each in rankings if each.note):
            grid.addWidget(paragraph(notes, "muted"), len(titles) + 1, 0, 1, -1)


class _Cell(QWidget):
    def __init__(self, standing: Standing) -> None:
        super().__init__()
        self._standing, figure = standing, standing.figure
        self.setToolTip(tooltip(figure.detail))
        value = label(figure.value, "" if figure.tone == "good" else figure.tone)
        value.setStyleSheet("font-size: 12pt; font-weight: 600")
        line = QHBoxLayout(self)
        line.setContentsMargins(0, 0, 0, _BAR + 4)
        line.addWidget(value, 1)
        line.addWidget(label(standing.remark, "best" if standing.is_best else "muted"))

    def paintEvent(self, event: QPaintEvent) -> None:
        share, theme = self._standing.share, colours()
        if share is None:
            return
        fill = theme.accent if self._standing.is_best else theme.muted
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for colour, length in ((theme.window, self.width()), (fill, max(share * self.width(), _BAR))):
                painter.setBrush(QColor(colour))
                painter.drawRoundedRect(QRectF(0, self.height() - _BAR, length, _BAR), _BAR / 2, _BAR / 2)
