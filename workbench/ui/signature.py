"""A model's inputs and outputs."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem

from workbench.graph.model.description import Description, TensorInfo
from workbench.ui.widgets import tooltip
from workbench.ui.wrapping_tree import WrappingTree

_SHAPE = 2


class SignatureView(WrappingTree):
    """The cache's tensors fold into one row, so that they do not bury the others."""

    def __init__(self) -> None:
        super().__init__(lambda index: index.column() == _SHAPE, spacing=4)
        self.setAccessibleName("Inputs and outputs")
        self.setHeaderLabels(["Name", "Type", "Shape"])
        self.setIndentation(14)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)

    def show_signature(self, description: Description | None) -> None:
        self.clear()
        if description is None:
            return
        cached = {*description.cache.inputs, *description.cache.outputs} if description.cache else set()
        for title, tensors in (("Inputs", description.inputs), ("Outputs", description.outputs)):
            group = QTreeWidgetItem(self, [f"{title} ({len(tensors)})"])
            font = group.font(0)
            font.setBold(True)
            group.setFont(0, font)
            group.addChildren([_row(tensor) for tensor in tensors if tensor.name not in cached])
            if cache := [_row(tensor) for tensor in tensors if tensor.name in cached]:
                QTreeWidgetItem(group, [f"KV cache ({len(cache)})"]).addChildren(cache)
            group.setExpanded(True)
        self.setColumnWidth(0, min(self.sizeHintForColumn(0) + 12, 220))


def _row(tensor: TensorInfo) -> QTreeWidgetItem:
    item = QTreeWidgetItem([tensor.name, tensor.dtype, tensor.shape_text])
    for column in (0, _SHAPE):
        item.setToolTip(column, tooltip(item.text(column)))
    return item
