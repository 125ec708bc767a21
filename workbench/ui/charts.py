"""Two small charts in the theme's colours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from workbench.records.report.sections import Bar
from workbench.ui.theme import colours

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_CENTRE = Qt.AlignmentFlag.AlignCenter
_DOT = 10


class BarChart(QWidget):
    """Horizontal bars from zero, in the order given."""

    clicked = Signal(int)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self._bars: Sequence[Bar] = ()
        self._row = self.fontMetrics().height() + 6

    def show_bars(self, bars: Sequence[Bar]) -> None:
        self._bars = bars
        self.setAccessibleDescription("; ".join(f"{bar.label}: {bar.text}" for bar in bars))
        self.setFixedHeight(len(bars) * self._row)
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = int(event.position().y()) // self._row
        if 0 <= index < len(self._bars):
            self.clicked.emit(index)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._bars:
            return
        metrics = self.fontMetrics()
        names = min(max(metrics.horizontalAdvance(bar.label) for bar in self._bars) + 2, self.width() // 2)
        room = self.width() - names - max(metrics.horizontalAdvance(bar.text) for bar in self._bars) - 24
        largest = max(max(bar.value for bar in self._bars), 0) or 1
        with QPainter(self) as painter:
            for index, bar in enumerate(self._bars):
                top, length = index * self._row, max(room * bar.value / largest, 1)
                painter.setPen(QColor(colours().text))
                name = metrics.elidedText(bar.label, Qt.TextElideMode.ElideMiddle, names)
                painter.drawText(QRectF(0, top, names, self._row), _LEFT, name)
                painter.fillRect(QRectF(names + 12, top + 5, length, self._row - 10), QColor(colours().accent))
                painter.setPen(QColor(colours().muted))
                painter.drawText(QRectF(names + length + 20, top, self.width(), self._row), _LEFT, bar.text)


@dataclass(frozen=True)
class Point:
    label: str
    """A letter or two, drawn inside the dot."""
    x: float
    y: float


class ScatterChart(QWidget):
    """The horizontal axis starts at zero. The vertical one spans the values, and stops at 1 if they do."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumHeight(200)
        self.points: Sequence[Point] = ()
        self._titles = "", ""

    def show_points(self, points: Sequence[Point], x_title: str, y_title: str) -> None:
        self.points, self._titles = points, (x_title, y_title)
        told = (f"{point.label}: {x_title} {point.x:.4g}, {y_title} {point.y:.6g}" for point in points)
        self.setAccessibleDescription("; ".join(told))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.points:
            return
        theme, line = colours(), self.fontMetrics().height()
        low, high = min(point.y for point in self.points), max(point.y for point in self.points)
        xs = ticks(0, max(point.x for point in self.points) * 1.05)
        ys = ticks(min(low, 0.9999), 1) if high <= 1 else ticks(min(low, high * 0.99), high)
        margin = max(self.fontMetrics().horizontalAdvance(text) for _, text in ys) + 14
        plot = QRectF(margin, line + 16, self.width() - margin - 24, self.height() - 3 * line - 30)

        def place(x: float, y: float) -> QPointF:
            across, up = x / xs[-1][0], (y - ys[0][0]) / (ys[-1][0] - ys[0][0])
            return QPointF(plot.left() + across * plot.width(), plot.bottom() - up * plot.height())

        with QPainter(self) as painter:
            for value, text in ys:
                level = place(0, value).y()
                painter.fillRect(QRectF(plot.left(), level, plot.width(), 1), QColor(theme.border))
                painter.setPen(QColor(theme.muted))
                painter.drawText(QRectF(0, level - line, margin - 12, 2 * line), _RIGHT, text)
            for value, text in xs:
                painter.drawText(QRectF(place(value, 0).x() - 50, plot.bottom() + 10, 100, line), _CENTRE, text)
            painter.drawText(QRectF(plot.left(), self.height() - line, plot.width(), line), _CENTRE, self._titles[0])
            painter.drawText(QRectF(0, 0, self.width(), line), _LEFT, self._titles[1])
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for centre, text in _merged([(place(point.x, point.y), point.label) for point in self.points]):
                width = max(2 * _DOT, self.fontMetrics().horizontalAdvance(text) + _DOT)
                dot = QRectF(centre.x() - width / 2, centre.y() - _DOT, width, 2 * _DOT)
                painter.setPen(QColor(theme.surface))
                painter.setBrush(QColor(theme.accent))
                painter.drawRoundedRect(dot, _DOT, _DOT)
                painter.setPen(QColor("white"))
                painter.drawText(dot, _CENTRE, text)


def ticks(low: float, high: float) -> list[tuple[float, str]]:
    """About five round values that enclose the range, each with its text."""
    rough = (high - low or 1) / 5
    power = 10 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    first = math.floor(low / step + 1e-6)
    last = max(math.ceil(high / step - 1e-6), first + 1)
    return [(count * step, f"{count * step:,.{decimals}f}") for count in range(first, last + 1)]


def _merged(dots: list[tuple[QPointF, str]]) -> list[tuple[QPointF, str]]:
    """Dots that would hide each other share one."""
    groups: list[tuple[QPointF, list[str]]] = []
    for centre, text in dots:
        if near := next((texts for other, texts in groups if (other - centre).manhattanLength() < _DOT * 1.5), None):
            near.append(text)
        else:
            groups.append((centre, [text]))
    return [(centre, " ".join(texts)) for centre, texts in groups]
