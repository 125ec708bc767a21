"""One target on the Targets page: its state, what was found, and what can be done about it."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QHBoxLayout, QLabel, QMenu, QPushButton, QScrollArea, QVBoxLayout, QWidget

from workbench.records.request.wording import naming_controls
from workbench.targets.backend import Target
from workbench.targets.status import TargetStatus
from workbench.ui.widgets import label, set_role, show_text, tooltip

_OWN_COMMANDS = {
    "targets download": "Get it through Windows ML",
    "targets use": "Vendor's Python",
    "targets forget": "Forget",
    "targets test": "Self-test",
}


class TargetDetails(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._title = label(role="title")
        self.reason = _paragraph("State")
        self.advice = _paragraph("What to install")
        self.outcome = _paragraph("Last result")
        self._facts = QFormLayout()
        self._facts.setHorizontalSpacing(14)
        self.download = _action("&Get it through Windows ML", "Downloads the provider and a runtime for it.")
        self.download.setProperty("role", "primary")
        self.test = _action("&Self-test", "Compiles a small sample and checks the result.")
        self.python = _action("Vendor's &Python…", "Use an environment that holds the vendor's own ONNX Runtime.")
        self.library = _action("Plugin &library…", "Use a provider's .dll or .so file.")
        self.older = _action("Older &compiler", "Downloads an older compiler, whose results load under older runtimes.")
        self.older.setMenu(QMenu(self.older))
        self.forget = _action("F&orget", "Stop using the Python and the library chosen here.")

        page = QWidget()
        text = QVBoxLayout(page)
        text.setContentsMargins(0, 0, 0, 0)
        text.setSpacing(10)
        for each in (self._title, self.reason, self.advice):
            text.addWidget(each)
        text.addWidget(self.download, alignment=Qt.AlignmentFlag.AlignLeft)
        text.addLayout(self._facts)
        text.addWidget(self.outcome)
        text.addStretch()
        scroll = QScrollArea(widgetResizable=True)
        scroll.setAccessibleName("The target's details")
        scroll.setWidget(page)
        actions = QHBoxLayout()
        for action in (self.test, self.python, self.library, self.older, self.forget):
            actions.addWidget(action)
        actions.addStretch()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(10, 0, 0, 0)
        layout.addWidget(scroll)
        layout.addLayout(actions)

    def show_status(self, target: Target, status: TargetStatus | None, *, busy: bool) -> None:
        self._title.setText(target.label)
        advice = naming_controls(status.advice, _OWN_COMMANDS) if status else ""
        _fill(self.reason, status.reason if status else "", "good" if status and status.ready else "warning")
        _fill(self.advice, advice.replace("\n", "\n\n"), "")
        while self._facts.rowCount():
            self._facts.removeRow(0)
        if status:
            for name, value in status.facts():
                self._facts.addRow(label(name, "muted"), label(value, wrap=True))
        self.download.setVisible(bool(status and status.can_download and not status.ready))
        self.forget.setVisible(bool(status and (status.python or status.provider_library)))
        self.python.setVisible(target.is_npu)
        self.library.setVisible(target.is_npu)
        sdk = target.backend.sdk
        self.older.setVisible(sdk is not None)
        self.older.menu().clear()
        if sdk:
            for version in list(sdk.releases)[:-1]:
                self.older.menu().addAction(f"Download {sdk.title} {version}").setData(version)
        for action in (self.download, self.python, self.library, self.older, self.forget):
            action.setEnabled(bool(status) and not busy)
        self.test.setEnabled(bool(status and status.ready) and not busy)

    def show_outcome(self, text: str, role: str) -> None:
        _fill(self.outcome, naming_controls(text, _OWN_COMMANDS), role)


def _paragraph(description: str) -> QLabel:
    """Commands in it can be selected and copied without a mouse."""
    widget = label(wrap=True)
    widget.setAccessibleDescription(description)
    widget.setTextInteractionFlags(widget.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard)
    widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    return widget


def _action(text: str, tip: str) -> QPushButton:
    widget = QPushButton(text, autoDefault=False)
    widget.setToolTip(tooltip(tip))
    return widget


def _fill(widget: QLabel, text: str, role: str) -> None:
    show_text(widget, text)
    set_role(widget, role)
