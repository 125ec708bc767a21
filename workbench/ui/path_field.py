"""A path to type or to browse for."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QWidget

from workbench.base.files import absolute, shown
from workbench.ui.widgets import button, tooltip


class PathField(QWidget):
    changed = Signal(str)

    def __init__(self, name: str, browse: Callable[[], str], placeholder: str = "") -> None:
        super().__init__()
        self.line = QLineEdit(placeholderText=placeholder)
        self.line.setAccessibleName(name)
        self.line.textEdited.connect(self._tell)
        choose = button("…", lambda: self._choose(browse()))
        choose.setAccessibleName(f"Browse: {name}")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.line)
        layout.addWidget(choose)
        self.setFocusProxy(self.line)

    def show_path(self, path: str) -> None:
        if path != self._path():
            self.line.setText(path)
        self.line.setToolTip(tooltip(path))

    def _choose(self, path: str) -> None:
        if path:
            self.line.setText(shown(absolute(path)))
            self._tell()

    def _tell(self) -> None:
        self.changed.emit(self._path())

    def _path(self) -> str:
        text = self.line.text().strip().strip('"')  # Explorer's "Copy as path" adds quotes
        return shown(absolute(text)) if text else ""
