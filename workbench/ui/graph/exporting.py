"""Save the drawn graph as a picture."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, atomic_write, shown
from workbench.ui.background import Background
from workbench.ui.widgets import show_error

if TYPE_CHECKING:
    from workbench.ui.graph.canvas import Canvas

_FILTERS = {"PNG picture (*.png)": ".png", "SVG picture (*.svg)": ".svg"}


class Exporter(QObject):
    progressed = Signal(str)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._widget = parent
        self._writer = Background(self)

    def ask(self, name: str) -> Path | None:
        chosen, kind = QFileDialog.getSaveFileName(self._widget, "Export the graph", name, ";;".join(_FILTERS))
        if not chosen:
            return None
        return absolute(chosen if Path(chosen).suffix.lower() in _FILTERS.values() else chosen + _FILTERS[kind])

    def export(self, canvas: "Canvas", path: Path) -> None:
        def save(picture: bytes | str) -> None:
            self._writer.run(lambda: _write(path, picture), self.progressed.emit, self._fail)

        self.progressed.emit("Exporting…")
        canvas.exported.connect(save, Qt.ConnectionType.SingleShotConnection)
        canvas.export(svg=path.suffix.lower() == ".svg")

    def _fail(self, error: WorkbenchError) -> None:
        self.progressed.emit("Not exported.")
        show_error(self._widget, error)


def _write(path: Path, picture: bytes | str) -> str:
    if isinstance(picture, str):
        raise WorkbenchError(f"The picture could not be made: {picture}", "Export it as SVG, which has no size limit.")
    with atomic_write(path) as file:
        file.write(picture)
    return f"Saved {shown(path)}"
