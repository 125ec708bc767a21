"""A tree whose rows are as high as their wrapped text. Qt's own word wrap ignores the column's width."""

from collections.abc import Callable

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget

Index = QModelIndex | QPersistentModelIndex

_PADDING = 14


class WrappingTree(QTreeWidget):
    """`wraps` says which cells may take several lines, and `spacing` is added to the height of their text."""

    def __init__(self, wraps: Callable[[Index], bool], spacing: int) -> None:
        super().__init__()
        self.setWordWrap(True)
        self.setItemDelegate(_Wrapped(self, wraps, spacing))
        self.setVerticalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        self.header().sectionResized.connect(self._lay_out_rows)

    def _lay_out_rows(self) -> None:
        self.scheduleDelayedItemsLayout()


class _Wrapped(QStyledItemDelegate):
    def __init__(self, tree: QTreeWidget, wraps: Callable[[Index], bool], spacing: int) -> None:
        super().__init__(tree)
        self._tree, self._wraps, self._spacing = tree, wraps, spacing

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        if not self._wraps(index):
            return QSize(super().sizeHint(option, index).width(), option.fontMetrics.height() + 4)
        width = self._tree.columnWidth(index.column()) - _PADDING
        if index.column() == 0:
            width -= self._tree.indentation()
        text = option.fontMetrics.boundingRect(QRect(0, 0, width, 0), Qt.TextFlag.TextWordWrap, index.data() or "")
        return QSize(1, text.height() + self._spacing)
