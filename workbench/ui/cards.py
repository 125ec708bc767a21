"""The building blocks of a page that scrolls as a whole: each is as high as its content."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QPlainTextEdit,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from workbench.ui.icons import Icon, IconButton
from workbench.ui.widgets import label, tooltip

_MOST_ROWS = 12
_MOST_LINES = 16
_WIDEST_FIXED = 420
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class Card(QFrame):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.setAccessibleName(title)
        self._head = QHBoxLayout()
        self.title = label(title, "heading")
        self._head.addWidget(self.title)
        self._head.addStretch()
        self.body = QVBoxLayout(self)
        self.body.setContentsMargins(14, 10, 14, 12)
        self.body.addLayout(self._head)

    def add_text(self, text: str, role: str = "") -> QLabel:
        line = paragraph(text, role)
        self.body.addWidget(line)
        return line

    def fold(self) -> None:
        """Once it is filled: show only the title, as a button that shows the rest."""
        toggle = IconButton(self.title.text(), "folded", "fold")
        toggle.setCheckable(True)
        content = self.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
        content.remove(self.title)

        def show(unfolded: bool) -> None:
            toggle.show_icon("unfolded" if unfolded else "folded")
            self.body.setContentsMargins(14, 6, 14, 12 if unfolded else 6)
            for widget in content:
                widget.setVisible(unfolded)

        self.title.hide()
        self._head.insertWidget(0, toggle, 100)
        toggle.toggled.connect(show)
        show(False)

    def add_action(self, action: QWidget, *, beside_title: bool = False) -> None:
        self._head.insertWidget(1 if beside_title else -1, action)


class EmptyState(QWidget):
    """Says what will fill a page that has nothing to show yet."""

    def __init__(self, icon: str) -> None:
        super().__init__()
        self.text = paragraph("", "muted")
        self.text.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        column = QVBoxLayout(self)
        column.setContentsMargins(24, 96, 24, 24)
        column.addWidget(Icon(icon, "border", 56), alignment=Qt.AlignmentFlag.AlignHCenter)
        column.addWidget(self.text)


def with_icon(icon: QWidget, text: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    row.setSpacing(6)
    row.addWidget(icon)
    row.addWidget(text, 1)
    return row


def paragraph(text: str, role: str = "") -> QLabel:
    line = label(text, role, wrap=True)
    line.setMinimumWidth(1)  # or one long path widens the whole page
    return line


class Table(QTreeWidget):
    """Read-only. The widest column takes the room that the others leave."""

    def __init__(self, headers: Sequence[str], rows: Sequence[Sequence[str]], numeric: Collection[int] = ()) -> None:
        super().__init__()
        self.setAccessibleName(", ".join(filter(None, headers)))
        self.setProperty("role", "bare")
        self.setHeaderLabels(list(headers))
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        items = [QTreeWidgetItem([" | ".join(cell.splitlines()) for cell in row]) for row in rows]
        for item in (self.headerItem(), *items):
            for column in range(len(headers)):
                item.setToolTip(column, tooltip(item.text(column)))
            for column in numeric:
                item.setTextAlignment(column, _RIGHT)
        self.addTopLevelItems(items)
        self.header().setStretchLastSection(False)
        widths = [max(self.sizeHintForColumn(at), self.header().sectionSizeHint(at)) for at in range(len(headers))]
        for column, width in enumerate(widths):
            self.setColumnWidth(column, min(width + 24, _WIDEST_FIXED))
        widest = max((at for at in range(len(headers)) if at not in numeric), key=widths.__getitem__)
        self.header().setSectionResizeMode(widest, QHeaderView.ResizeMode.Stretch)
        last = len(headers) - 1
        if last != widest and last - 1 in numeric:  # on the left, it would touch the number before it
            for item in (self.headerItem(), *items):
                item.setTextAlignment(last, _RIGHT)

    def sizeHint(self) -> QSize:
        rows = min(self.topLevelItemCount(), _MOST_ROWS) * self.sizeHintForRow(0)
        return QSize(200, self.header().sizeHint().height() + rows + 2 * self.frameWidth() + 2)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()


class CodeView(QPlainTextEdit):
    def __init__(self, text: str = "", name: str = "Code") -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self.setAccessibleName(name)
        self.setProperty("role", "code")
        self.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.show_code(text)

    def show_code(self, text: str) -> None:
        self.setPlainText(text.rstrip())
        self.setFixedHeight(min(self.blockCount(), _MOST_LINES) * (self.fontMetrics().lineSpacing() + 1) + 24)
