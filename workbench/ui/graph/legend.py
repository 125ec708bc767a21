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
_HEATS = {
    "Little time": "background: #fde3d3; color: black",
    "Some": "background: #fca985; color: black",
    "Much": "background: #d7402b; color: white",
    "The most": "background: #7f0d14; color: white",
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
        self._heats = [label(text) for text in _HEATS]
        for chip, style in zip(self._heats, _HEATS.values(), strict=True):
            chip.setStyleSheet(f"QLabel {{ {style}; border-radius: 4px; padding: 1px 4px }}")
            row.addWidget(chip)
        self._marked = label()
        self._marked.setStyleSheet("QLabel { border: 2px solid #cc4fa0; border-radius: 4px; padding: 0 3px }")
        row.addWidget(self._marked)
        self.name_device("NPU")
        self.show_time(False)

    def show_time(self, by_time: bool) -> None:
        for chip in self._heats:
            chip.setVisible(by_time)
        for chip in self._chips.values():
            chip.setVisible(not by_time)

    def name_marks(self, kinds: Collection[str]) -> None:
        show_text(self._marked, ", ".join(sorted(kinds)))

    def name_device(self, device: str) -> None:
        for place, (name, sentence) in legend(device).items():
            self._chips[place].setText(name)
            self._chips[place].setToolTip(tooltip(sentence))
