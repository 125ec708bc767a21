"""Make the Tab key follow what is on the screen. Qt's own order is that of creation, and most panels are made late."""

from collections.abc import Iterator
from functools import cmp_to_key

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QWidget


def move_focus(window: QWidget, *, forwards: bool) -> bool:
    """False if the focus is on none of the tab stops."""
    stops = list(_stops(window))
    current: QWidget | None = window.focusWidget()
    while current and current not in stops:
        current = current.parentWidget()
    if current is None:
        return False
    window.setAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange)  # check boxes mark the focus only with it
    step = 1 if forwards else -1
    following = stops[(stops.index(current) + step) % len(stops)]
    following.setFocus(Qt.FocusReason.TabFocusReason if forwards else Qt.FocusReason.BacktabFocusReason)
    return True


def _stops(widget: QWidget) -> Iterator[QWidget]:
    if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy():
        yield widget
        if not isinstance(widget, QScrollArea):
            return
    children = widget.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    usable = [child for child in children if child.isVisible() and child.isEnabled() and not child.isWindow()]
    for child in sorted(usable, key=cmp_to_key(_reading_order)):
        yield from _stops(child)


def _reading_order(first: QWidget, second: QWidget) -> int:
    a, b = first.geometry(), second.geometry()
    side_by_side = a.top() <= b.bottom() and b.top() <= a.bottom()
    return a.left() - b.left() if side_by_side else a.top() - b.top()
