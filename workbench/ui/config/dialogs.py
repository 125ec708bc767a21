"""The tab's two dialogs: where to copy options, and what saving will change."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFontDatabase, QSyntaxHighlighter
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from workbench.genai.config.edits import COPYABLE
from workbench.ui.theme import colours
from workbench.ui.widgets import label


def code_view(accessible_name: str) -> QPlainTextEdit:
    view = QPlainTextEdit(tabChangesFocus=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
    view.setAccessibleName(accessible_name)
    view.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    return view


class _Dialog(QDialog):
    def __init__(self, parent: QWidget, title: str, action: str, *widgets: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.action = buttons.addButton(action, QDialogButtonBox.ButtonRole.AcceptRole)
        self.action.setProperty("role", "primary")
        self.action.setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for widget in (*widgets, buttons):
            layout.addWidget(widget)


class CopyDialog(_Dialog):
    def __init__(self, parent: QWidget, origin: str, others: list[str]) -> None:
        sections = QListWidget()
        sections.setAccessibleName("Sections to copy to")
        items = [QListWidgetItem(name, sections) for name in others]
        for item in items:
            item.setCheckState(Qt.CheckState.Unchecked)
        boxes = [QCheckBox(text) for text in ("Session options", "Providers", "Run options")]
        for box in boxes:
            box.setChecked(True)
        intro = label(f"The options of {origin} replace those of the sections that you tick.", wrap=True)
        super().__init__(parent, "Copy options", "Copy", intro, sections, *boxes)
        self.items, self._boxes = items, boxes
        self.action.setEnabled(False)
        sections.itemChanged.connect(lambda: self.action.setEnabled(bool(self.targets())))

    def targets(self) -> list[str]:
        return [item.text() for item in self.items if item.checkState() == Qt.CheckState.Checked]

    def groups(self) -> list[str]:
        return [group for group, box in zip(COPYABLE, self._boxes, strict=True) if box.isChecked()]


class SaveDialog(_Dialog):
    def __init__(self, parent: QWidget, diff: str, backup_name: str) -> None:
        view = code_view("Changes")
        view.setReadOnly(True)
        view.setPlainText(diff)
        note = label(f"The earlier version is kept as {backup_name}.", "muted")
        super().__init__(parent, "Save these changes?", "Save", view, note)
        self.view = view
        self._highlighter = _DiffColours(view.document())
        self.resize(680, 420)
        self.action.setFocus()


class _DiffColours(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        theme = colours()
        is_header = self.currentBlock().blockNumber() < 2 or text.startswith("@@")
        colour = theme.muted if is_header else {"+": theme.good, "-": theme.error}.get(text[:1])
        if colour:
            self.setFormat(0, self.currentBlock().length(), QColor(colour))
