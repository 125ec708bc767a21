"""The version, and the licence of every component."""

from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QFontDatabase
from PySide6.QtWidgets import QDialog, QHBoxLayout, QListWidget, QPlainTextEdit, QVBoxLayout, QWidget

from workbench import __version__
from workbench.app.licences import Component, installed_components, is_document, licence_text
from workbench.ui.background import Background
from workbench.ui.widgets import button, label


class AboutDialog(QDialog):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("About NPU Workbench")
        self.resize(920, 560)
        self._components: list[Component] = []
        self._document: Path | None = None

        self.names = QListWidget()
        self.names.setAccessibleName("Components")
        self.names.setFixedWidth(self.fontMetrics().averageCharWidth() * 36)
        self.names.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.names.currentRowChanged.connect(self._show_component)
        self.text = QPlainTextEdit(readOnly=True, tabChangesFocus=True, placeholderText="Reading the licences…")
        self.text.setAccessibleName("Licence text")
        self.text.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.text.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.open_document = button("", self._open_document)
        self.open_document.hide()
        close = button("Close", self.accept)
        close.setDefault(True)

        body = QHBoxLayout()
        body.addWidget(self.names)
        body.addWidget(self.text, 1)
        buttons = QHBoxLayout()
        buttons.addStretch()
        buttons.addWidget(self.open_document)
        buttons.addWidget(close)
        layout = QVBoxLayout(self)
        layout.addWidget(label(f"NPU Workbench {__version__}", "title"))
        layout.addWidget(label("It is made of these components, each under its own licence.", "muted"))
        layout.addLayout(body, 1)
        layout.addLayout(buttons)

        Background(self).run(installed_components, self._list, lambda error: self.text.setPlainText(str(error)))

    def _list(self, components: list[Component]) -> None:
        self._components = components
        self.names.addItems([f"{component.name} {component.version}" for component in components])
        self.names.setCurrentRow(0)

    def _show_component(self, row: int) -> None:
        component = self._components[row]
        self._document = next(filter(is_document, component.files), None)
        self.open_document.setVisible(self._document is not None)
        text = licence_text(component)
        if self._document:
            self.open_document.setText(f"Open {self._document.name}")
            text = f"Further terms are in {self._document.name}: open it with the button below.\n\n{text}"
        self.text.setPlainText(text)

    def _open_document(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._document)))
