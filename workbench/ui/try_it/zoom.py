"""Pictures side by side, which zoom and pan as one."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from workbench.ui.theme import colours

STEP = 1.5

_MOST_ZOOM = 64
_GAP = 8
_TALLEST = 340
_PAN = 0.2
_ARROWS: dict[int, QPointF] = {
    Qt.Key.Key_Left: QPointF(-1, 0),
    Qt.Key.Key_Right: QPointF(1, 0),
    Qt.Key.Key_Up: QPointF(0, -1),
    Qt.Key.Key_Down: QPointF(0, 1),
}
_MIDDLE = QPointF(0.5, 0.5)


class ZoomView(QWidget):
    """The view is in shares of each picture's size, so an input and its enlargement show the same place."""

    zoomed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Pictures")
        self.setToolTip("Scroll, or press + and -, to zoom. Drag, or press the arrows, to move. 0 shows all.")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        policy = QSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.pictures: Sequence[tuple[str, QImage]] = ()
        self.zoom, self._corner, self._grabbed = 1.0, QPointF(), QPointF()

    @property
    def view(self) -> QRectF:
        return QRectF(self._corner.x(), self._corner.y(), 1 / self.zoom, 1 / self.zoom)

    def show_pictures(self, pictures: Sequence[tuple[str, QImage]]) -> None:
        self.pictures = pictures
        self.setAccessibleDescription(", ".join(title for title, _ in pictures))
        self.updateGeometry()
        self.show_all()

    def show_all(self) -> None:
        self.zoom_by(0)

    def zoom_by(self, factor: float, fixed: QPointF = _MIDDLE) -> None:
        """`fixed` is the point of a frame that stays in place."""
        point = self._corner + fixed / self.zoom
        self.zoom = min(max(self.zoom * factor, 1), _MOST_ZOOM)
        self._move_to(point - fixed / self.zoom)
        self.setCursor(Qt.CursorShape.OpenHandCursor if self.zoom > 1 else Qt.CursorShape.ArrowCursor)
        self.zoomed.emit()

    def sizeHint(self) -> QSize:
        return QSize(200, self.heightForWidth(self.width()))

    def heightForWidth(self, width: int) -> int:
        return round(max((frame.bottom() for frame in self._frames(width)), default=0)) + 2

    def paintEvent(self, event: QPaintEvent) -> None:
        view, metrics = self.view, self.fontMetrics()
        with QPainter(self) as painter:
            for (title, image), frame in zip(self.pictures, self._frames(self.width()), strict=True):
                width, height = image.width(), image.height()
                source = QRectF(view.x() * width, view.y() * height, view.width() * width, view.height() * height)
                # Enlarged pixels stay square, since smoothing would hide the differences that one zooms in on.
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, frame.width() < 2 * source.width())
                painter.drawImage(frame, image, source)
                painter.setPen(QColor(colours().accent if self.hasFocus() else colours().border))
                painter.drawRect(frame)
                painter.setPen(QColor(colours().muted))
                text = metrics.elidedText(title, Qt.TextElideMode.ElideRight, int(frame.width()))
                painter.drawText(QPointF(frame.left(), metrics.ascent()), text)

    def wheelEvent(self, event: QWheelEvent) -> None:
        notches, place = event.angleDelta().y() / 120, self._share(event.position())
        if place is None or (notches <= 0 and self.zoom == 1):
            event.ignore()  # the page scrolls
        else:
            self.zoom_by(STEP**notches, place)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        place = self._share(event.position())
        if self.zoom > 1:
            self.show_all()
        elif place is not None:
            self.zoom_by(4, place)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grabbed = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved, self._grabbed = event.position() - self._grabbed, event.position()
        for frame in self._frames(self.width())[:1]:
            self._move_to(self._corner - QPointF(moved.x() / frame.width(), moved.y() / frame.height()) / self.zoom)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        factor = {"+": STEP, "=": STEP, "-": 1 / STEP, "0": 0}.get(event.text())
        if factor is not None:
            self.zoom_by(factor)
        elif event.key() in _ARROWS and self.zoom > 1:
            self._move_to(self._corner + _ARROWS[event.key()] * _PAN / self.zoom)
        else:
            super().keyPressEvent(event)

    def _move_to(self, corner: QPointF) -> None:
        last = 1 - 1 / self.zoom
        self._corner = QPointF(min(max(corner.x(), 0), last), min(max(corner.y(), 0), last))
        self.update()

    def _share(self, position: QPointF) -> QPointF | None:
        for frame in self._frames(self.width()):
            if frame.contains(position):
                inside = position - frame.topLeft()
                return QPointF(inside.x() / frame.width(), inside.y() / frame.height())
        return None

    def _frames(self, width: int) -> list[QRectF]:
        """Each picture has an equal share of the width."""
        if not self.pictures:
            return []
        room, top = max((width - 1 + _GAP) / len(self.pictures) - _GAP, 1), self.fontMetrics().height() + 4
        frames = []
        for at, (_, image) in enumerate(self.pictures):
            scale = min(room / image.width(), _TALLEST / image.height())
            size = max(image.width() * scale, 1), max(image.height() * scale, 1)
            frames.append(QRectF(at * (room + _GAP), top, *size))
        return frames
