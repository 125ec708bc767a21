"""The menu of everything that can be added before or after a model."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from workbench.graph.steps.catalogue import PLACES, kinds_on
from workbench.graph.steps.spec import Side, Step
from workbench.ui.edit.text_model import TextModelDialog
from workbench.ui.widgets import tooltip


class AddMenu(QMenu):
    chosen = Signal(object)

    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self._owner = owner
        for side, place in PLACES.items():
            menu = self.addMenu(f"{place.capitalize()} the model")
            menu.setToolTipsVisible(True)
            for kind in kinds_on(side):
                menu.addAction(kind.name, partial(self._choose, side, kind.name)).setToolTip(tooltip(kind.help()))
            menu.addSeparator()
            menu.addAction("Join a model…", partial(self._join, side))
            menu.addAction("Write a snippet…", partial(self._write, side))

    def _choose(self, side: Side, spec: str) -> None:
        self.chosen.emit(Step(side, spec))

    def _join(self, side: Side) -> None:
        if path := choose_model(self._owner):
            self._choose(side, path)

    def _write(self, side: Side) -> None:
        dialog = TextModelDialog(self._owner)
        dialog.created.connect(partial(self._choose, side))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()


def choose_model(parent: QWidget, start: str = "") -> str:
    return QFileDialog.getOpenFileName(parent, "Join a model", start, "ONNX models (*.onnx *.onnxtxt)")[0]
