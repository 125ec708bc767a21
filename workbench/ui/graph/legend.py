"""The key to the graph's colours."""

from PySide6.QtWidgets import QHBoxLayout, QWidget

from workbench.preview.views import PLACE_NAMES, PLACE_SENTENCES
from workbench.ui.theme import Colours
from workbench.ui.widgets import label, tooltip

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
        for place, name in PLACE_NAMES.items():
            chip = label(name)
            chip.setStyleSheet(f"QLabel {{ {_STYLES[place]}; border-radius: 4px; padding: 1px 4px }}")
            chip.setToolTip(tooltip(PLACE_SENTENCES[place]))
            row.addWidget(chip)
