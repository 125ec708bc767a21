"""A job's steps in a row, each marked as done, running or waiting."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from workbench.base.events import JobStep, StepState
from workbench.records.report.progress import fewer_steps, shown_steps
from workbench.ui.theme import colours
from workbench.ui.widgets import tooltip

_MARK, _AFTER_MARK, _BETWEEN = 12, 5, 24
_LINE_MARGIN = 7


class StepRow(QWidget):
    """It leaves out the steps that do not fit, and never widens its panel."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: Sequence[JobStep] = ()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_steps(self, steps: Sequence[JobStep]) -> None:
        shown = shown_steps(steps)
        if shown != self.steps:
            self.steps = shown
            text = "\n".join(f"{each.name}: {each.state}" for each in shown)
            self.setAccessibleDescription(text)
            self.setToolTip(tooltip(text))
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height() + 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, left, middle = colours(), 0.0, self.height() / 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for step in self._fitting():
                if left:
                    painter.setPen(QPen(QColor(theme.border), 1))
                    painter.drawLine(
                        QPointF(left - _BETWEEN + _LINE_MARGIN, middle), QPointF(left - _LINE_MARGIN, middle)
                    )
                _draw_mark(painter, QPointF(left + _MARK / 2 + 1, middle), step.state)
                painter.setPen(QColor(theme.text if step.state == "running" else theme.muted))
                start = left + _MARK + _AFTER_MARK
                place = QRectF(start, 0, self.width() - start, self.height())
                name = self.fontMetrics().elidedText(_name(step), Qt.TextElideMode.ElideMiddle, int(place.width()))
                painter.drawText(place, Qt.AlignmentFlag.AlignVCenter, name)
                left += self._width_of(step)

    def _fitting(self) -> list[JobStep]:
        steps: list[JobStep] = []
        for most in range(len(self.steps), 0, -1):
            steps = fewer_steps(self.steps, most)
            if sum(map(self._width_of, steps)) - _BETWEEN < self.width():
                break
        return steps

    def _width_of(self, step: JobStep) -> int:
        return _MARK + _AFTER_MARK + self.fontMetrics().horizontalAdvance(_name(step)) + _BETWEEN


def _name(step: JobStep) -> str:
    return " ".join(step.name.splitlines())


def _draw_mark(painter: QPainter, centre: QPointF, state: StepState) -> None:
    """The three differ in shape, and not only in colour."""
    theme, radius = colours(), _MARK / 2 - 1
    painter.setBrush(Qt.BrushStyle.NoBrush)
    if state == "done":
        painter.setPen(QPen(QColor(theme.good), 1.8, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
        painter.drawPolyline([centre + QPointF(x, y) for x, y in ((-4.5, 0.5), (-1.5, 3.5), (4.5, -3.5))])
    elif state == "running":
        painter.setPen(QPen(QColor(theme.accent), 1))
        painter.setBrush(QColor(theme.accent))
        painter.drawEllipse(centre, radius, radius)
    else:
        painter.setPen(QPen(QColor(theme.muted), 1))
        painter.drawEllipse(centre, radius - 1, radius - 1)
