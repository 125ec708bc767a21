"""The line icons of resources/icons, in the theme's colours. Each tone and each figure of a result has one."""

import functools
from importlib import resources

from PySide6.QtCore import QBuffer, QByteArray, QEvent, QRect, QSize, Qt
from PySide6.QtGui import QIcon, QImageReader, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QPushButton, QWidget

from workbench.ui.theme import colours

SIDE = 16
_GAP = 3


def paint_icon(painter: QPainter, place: QRect, name: str, colour: str) -> None:
    """`colour` is the name of one of the theme's."""
    side = round(place.width() * painter.device().devicePixelRatioF())
    painter.drawPixmap(place, _pixmap(name, getattr(colours(), colour), side))


def tone_icon(tone: str) -> tuple[str, str]:
    """Its name and colour. The shapes differ, so that a tone does not rest on colour alone."""
    return (tone, tone) if tone else ("info", "muted")


class Icon(QWidget):
    def __init__(self, name: str, colour: str = "muted", side: int = SIDE) -> None:
        super().__init__()
        self._name, self._colour = name, colour
        self.setFixedSize(side, side)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_icon(painter, self.rect(), self._name, self._colour)


class IconButton(QPushButton):
    def __init__(self, text: str, icon: str, role: str = "") -> None:
        super().__init__(text)
        self.setProperty("role", role)
        self.show_icon(icon)

    def show_icon(self, name: str) -> None:
        self._name = name
        theme, icon = colours(), QIcon()
        colour = "white" if self.property("role") == "primary" else theme.text
        # Qt leaves almost no room between an icon and its text, so the icon brings its own.
        size = QSize(SIDE + _GAP if self.text() else SIDE, SIDE)
        for ratio in {1.0, self.devicePixelRatioF(), 2.0}:
            for mode, shade in ((QIcon.Mode.Normal, colour), (QIcon.Mode.Disabled, theme.border)):
                padded = QPixmap(size * ratio)
                padded.fill(Qt.GlobalColor.transparent)
                with QPainter(padded) as painter:
                    painter.drawPixmap(0, 0, _pixmap(name, shade, padded.height()))
                icon.addPixmap(padded, mode)
        self.setIconSize(size)
        self.setIcon(icon)

    def sizeHint(self) -> QSize:
        """As high as a button without an icon."""
        return super().sizeHint() - QSize(0, max(SIDE - self.fontMetrics().height(), 0))

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            self.show_icon(self._name)


@functools.cache
def _pixmap(name: str, colour: str, side: int) -> QPixmap:
    drawing = (resources.files("workbench.resources") / "icons" / f"{name}.svg").read_bytes()
    source = QBuffer()
    source.setData(QByteArray(drawing.replace(b"currentColor", colour.encode())))
    reader = QImageReader(source, b"svg")
    reader.setScaledSize(QSize(side, side))
    return QPixmap.fromImage(reader.read())
