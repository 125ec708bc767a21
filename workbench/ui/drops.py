"""Files dropped anywhere on a window."""

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QDropEvent


class FileDrops(QObject):
    """Filters the system's window, ahead of all widgets: a text field would take a file's address for text."""

    hovering = Signal(bool)
    dropped = Signal(list)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.DragLeave:
            self.hovering.emit(False)
        if not isinstance(event, QDropEvent):  # entering and moving are kinds of it
            return False
        paths = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        if not paths:
            return False
        event.setDropAction(Qt.DropAction.CopyAction)  # after a move, the file manager would delete the source
        event.accept()
        is_drop = event.type() == QEvent.Type.Drop
        self.hovering.emit(not is_drop)
        if is_drop:
            self.dropped.emit(paths)
        return True
