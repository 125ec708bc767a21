"""Both models' answers to the sample that is chosen in a table."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QTreeWidget, QWidget

from workbench.records.report.sections import Exhibit
from workbench.ui.marked_text import MarkedLabel
from workbench.ui.widgets import label, show_text

_TALLEST = 340


class ExhibitView(QWidget):
    def __init__(self, table: QTreeWidget, exhibits: Sequence[Exhibit]) -> None:
        super().__init__()
        self._table, self._exhibits = table, exhibits
        self.picture = _Picture()
        self.sides = [(label("", "muted"), MarkedLabel()) for _ in range(2)]
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 4)
        grid.setColumnStretch(1, 1)
        grid.addWidget(self.picture, 0, 0, 1, 2)
        for row, (title, text) in enumerate(self.sides, 1):
            grid.addWidget(title, row, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(text, row, 1)
        table.currentItemChanged.connect(self._show_chosen)
        table.setCurrentIndex(table.model().index(0, 0))

    def _show_chosen(self) -> None:
        exhibit = self._exhibits[max(self._table.currentIndex().row(), 0)]
        self.picture.show_jpeg(exhibit.picture or b"")
        for (title, text), marked in zip(self.sides, [*exhibit.texts, None, None], strict=False):
            show_text(title, marked.title if marked else "")
            text.show_marked(marked)


class _Picture(QWidget):
    """It keeps its height from one sample to the next, so that the table below stays under the pointer."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Both answers for the chosen sample")
        policy = QSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.image = QImage()
        self._ratio = 0.0

    def show_jpeg(self, data: bytes) -> None:
        self.image = QImage.fromData(data) if data.startswith(b"\xff\xd8") else QImage()  # it may be a colleague's
        if not (self._ratio or self.image.isNull()):
            self._ratio = self.image.height() / self.image.width()
        self.setVisible(bool(self._ratio))
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(200, self.heightForWidth(self.width()))

    def heightForWidth(self, width: int) -> int:
        return min(round(width * self._ratio), _TALLEST)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        size = self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        sharp = self.image.scaled(size * self.devicePixelRatio(), mode=Qt.TransformationMode.SmoothTransformation)
        with QPainter(self) as painter:
            painter.drawImage(QRectF(0, 0, size.width(), size.height()), sharp)
