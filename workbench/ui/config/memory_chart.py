"""Resident memory at each step, as pairs of bars."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QWidget

from workbench.base.files import format_bytes
from workbench.genai.config.measure import STEPS, Measurement
from workbench.ui.theme import colours

_WIDEST_BAR = 72


class MemoryChart(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Chart of resident memory")
        self.setMinimumHeight(130)
        self._result: Measurement | None = None

    def show_result(self, result: Measurement | None) -> None:
        self._result = result
        self.setAccessibleDescription(result.summary if result else "")
        self.update()

    def paintEvent(self, event: object) -> None:
        if not self._result:
            return
        theme, rows = colours(), self._result.rows()
        line = self.fontMetrics().height() + 4
        floor = self.height() - line
        scale = (floor - 2 * line) / max(max(sizes) for _, sizes in rows)
        slot = self.width() / len(STEPS)
        bar = min(_WIDEST_BAR, slot * 0.42)
        centred = Qt.AlignmentFlag.AlignCenter
        with QPainter(self) as painter:
            legend = 0
            for side, ((name, sizes), colour) in enumerate(zip(rows, (theme.muted, theme.accent), strict=True)):
                painter.fillRect(QRectF(legend, line / 2 - 5, 10, 10), QColor(colour))
                painter.drawText(QRectF(legend + 15, 0, self.width(), line), Qt.AlignmentFlag.AlignVCenter, name)
                legend += self.fontMetrics().horizontalAdvance(name) + 35
                for step, size in enumerate(sizes):
                    left, top = slot * (step + 0.5) + bar * (side - 1), floor - size * scale
                    painter.fillRect(QRectF(left + 2, top, bar - 4, floor - top), QColor(colour))
                    painter.drawText(QRectF(left - 10, top - line, bar + 20, line), centred, format_bytes(size))
            for step, name in enumerate(STEPS):
                painter.drawText(QRectF(slot * step, floor, slot, line), centred, name)
            painter.setPen(QColor(theme.border))
            painter.drawLine(0, floor, self.width(), floor)
