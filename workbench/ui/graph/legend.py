"""The key to the graph's colours."""

from collections.abc import Collection

from PySide6.QtWidgets import QHBoxLayout, QWidget

from workbench.app.preview.views import legend
from workbench.ui.theme import Colours
from workbench.ui.widgets import label, show_text, tooltip

# As in resources/viewer/places.css.
_STYLES = {
    "npu": f"background: {Colours.npu}; color: white",
    "cpu": f"background: {Colours.cpu}; color: black",
    "removed": "background: #d9dce1; color: #4a505a; border: 1px dashed #4a505a",
}


class Legend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Legend")
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(4)
        self._chips = {place: label() for place in _STYLES}
        for place, chip in self._chips.items():
            chip.setStyleSheet(f"QLabel {{ {_STYLES[place]}; border-radius: 4px; padding: 1px 4px }}")
            row.addWidget(chip)
        self._marked = label()
        self._marked.setStyleSheet("QLabel { border: 2px solid #cc4fa0; border-radius: 4px; padding: 0 3px }")
        row.addWidget(self._marked)
        self.name_device("NPU")

    def name_marks(self, kinds: Collection[str]) -> None:
        show_text(self._marked, ", ".join(sorted(kinds)))

    def name_device(self, device: str) -> None:
        for place, (name, sentence) in legend(device).items():
            self._chips[place].setText(name)
            self._chips[place].setToolTip(tooltip(sentence))
