"""Give a widget a surface of its own, as a web view needs. Without one, Qt would close and reopen the window."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QWidget


def make_native(widget: QWidget) -> None:
    if widget.testAttribute(Qt.WidgetAttribute.WA_NativeWindow):
        return
    widget.setAttribute(Qt.WidgetAttribute.WA_NativeWindow)
    each: QWidget | None = widget
    while each:
        if handle := each.windowHandle():
            handle.installEventFilter(_RepaintWhenExposed(each))
        each = each.parentWidget()


class _RepaintWhenExposed(QObject):
    """Once a window holds a web view, Qt no longer restores what a closed pop-up has covered."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        widget = self.parent()  # Python may have cleared an attribute before Qt deletes a closed window
        if event.type() == QEvent.Type.Expose and isinstance(widget, QWidget):
            widget.update()
        return False
