"""A tree whose top rows are as high as their wrapped text. Qt's own word wrap ignores the column's width."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget

_PADDING = 14


class WrappingTree(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setWordWrap(True)
        self.setItemDelegate(_Wrapped(self))
        self.setVerticalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.scheduleDelayedItemsLayout()


class _Wrapped(QStyledItemDelegate):
    def __init__(self, tree: QTreeWidget) -> None:
        super().__init__(tree)
        self._tree = tree

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        if index.parent().isValid():
            return QSize(1, option.fontMetrics.height() + 4)
        room = QRect(0, 0, self._tree.viewport().width() - self._tree.indentation() - _PADDING, 0)
        return QSize(1, option.fontMetrics.boundingRect(room, Qt.TextFlag.TextWordWrap, index.data()).height() + 10)
