"""The line icons of resources/icons, in the theme's colours. Each tone and each figure of a result has one."""

import functools
from importlib import resources

from PySide6.QtCore import QBuffer, QByteArray, QEvent, QRect, QSize
from PySide6.QtGui import QIcon, QImageReader, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QPushButton, QWidget

from workbench.ui.theme import colours

SIDE = 16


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
        for side in {SIDE, round(SIDE * self.devicePixelRatioF()), 2 * SIDE}:
            icon.addPixmap(_pixmap(name, colour, side))
            icon.addPixmap(_pixmap(name, theme.border, side), QIcon.Mode.Disabled)
        self.setIcon(icon)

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
