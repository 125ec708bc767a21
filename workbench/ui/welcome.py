"""The window with nothing open: one large drop zone."""

import functools
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QHBoxLayout,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from workbench.ui.widgets import button, label, set_role, tooltip

_RECENT_SHOWN = 5
_PATH = Qt.ItemDataRole.UserRole


class Welcome(QWidget):
    open_requested = Signal()
    open_folder_requested = Signal()
    hub_requested = Signal()
    sample_requested = Signal()
    recent_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        icon = QLabel()
        icon.setPixmap(QApplication.windowIcon().pixmap(72, 72))
        buttons = QHBoxLayout()
        buttons.addStretch()
        buttons.addWidget(button("Open a model…", self.open_requested.emit, "primary", "model"))
        buttons.addWidget(button("Open a folder…", self.open_folder_requested.emit, icon="folder"))
        buttons.addWidget(button("Open from Hugging Face…", self.hub_requested.emit, icon="download"))
        buttons.addWidget(button("Try a sample", self.sample_requested.emit, icon="run"))
        buttons.addStretch()
        self._recent_title = label("Recent", "muted")
        self._recent = QListWidget()
        self._recent.setAccessibleName("Recent files")
        self._recent.setFixedWidth(520)
        self._recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._recent.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._recent.setCursor(Qt.CursorShape.PointingHandCursor)
        for chosen in (self._recent.itemClicked, self._recent.itemActivated):
            chosen.connect(lambda item: self.recent_chosen.emit(item.data(_PATH)))

        self._zone = QFrame()
        self._zone.setAccessibleName("Drop zone")
        self.set_hovering(False)
        column = QVBoxLayout(self._zone)
        centred = functools.partial(column.addWidget, alignment=Qt.AlignmentFlag.AlignHCenter)
        column.addStretch(3)
        centred(icon)
        column.addSpacing(8)
        centred(label("Drop an ONNX model or a GenAI folder", "title"))
        centred(label("Get it compiled for your NPU, and see what runs there and whether the numbers match.", "muted"))
        column.addSpacing(16)
        column.addLayout(buttons)
        column.addSpacing(24)
        centred(self._recent_title)
        centred(self._recent)
        column.addStretch(4)
        margin = QVBoxLayout(self)
        margin.setContentsMargins(24, 24, 24, 8)
        margin.addWidget(self._zone)

    def set_hovering(self, hovering: bool) -> None:
        set_role(self._zone, "dropping" if hovering else "dropzone")

    def show_recent(self, paths: Sequence[str]) -> None:
        self._recent.clear()
        for path in paths[:_RECENT_SHOWN]:
            item = QListWidgetItem(f"{Path(path).name}   —   {Path(path).parent}", self._recent)
            item.setData(_PATH, path)
            item.setToolTip(tooltip(path))
        self._recent.setFixedHeight(self._recent.count() * self._recent.sizeHintForRow(0) + 6)
        for widget in (self._recent_title, self._recent):
            widget.setVisible(bool(paths))
