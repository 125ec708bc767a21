"""The findings, each with its place and its fix."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from workbench.genai.config.checks.finding import Finding
from workbench.genai.config.checks.run import tally
from workbench.ui.widgets import button, label, set_role

_MOST_SHOWN = 40
_ROLES = {"error": "error", "warning": "warning", "note": "muted"}


class FindingsPage(QWidget):
    fix_requested = Signal(object)
    fix_all_requested = Signal()
    line_requested = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.findings: list[Finding] = []
        self.fix_buttons: list[QPushButton] = []
        self._is_drawn = True
        self.summary = label(role="heading")
        self.fix_all_button = button("Fix all", self.fix_all_requested.emit)
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setAccessibleName("Findings")
        bar = QHBoxLayout()
        bar.addWidget(self.summary, 1)
        bar.addWidget(self.fix_all_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(bar)
        layout.addWidget(self._scroll, 1)

    def show_busy(self, doing: str) -> None:
        """The findings stay in view, but their fixes are out of date."""
        self.summary.setText(doing)
        set_role(self.summary, "muted")
        for each in (self.fix_all_button, *self.fix_buttons):
            each.setEnabled(False)

    def show_findings(self, findings: list[Finding]) -> None:
        self.findings, self._is_drawn = findings, False
        hidden = f" (the first {_MOST_SHOWN} are shown)" if len(findings) > _MOST_SHOWN else ""
        self.summary.setText(tally(findings) + hidden if findings else "No findings. The runtime accepts this config.")
        set_role(self.summary, "heading" if findings else "good")
        self.fix_all_button.setEnabled(any(finding.fixable for finding in findings))
        if self.isVisible():
            self._draw()

    def showEvent(self, event: object) -> None:
        if not self._is_drawn:
            self._draw()

    def _draw(self) -> None:
        self._is_drawn, self.fix_buttons = True, []
        content = QWidget()
        column = QVBoxLayout(content)
        column.setContentsMargins(0, 0, 4, 0)
        for finding in self.findings[:_MOST_SHOWN]:
            column.addWidget(self._card(finding))
        column.addStretch()
        if old := self._scroll.takeWidget():
            old.deleteLater()  # one of its buttons may be in the middle of a click
        self._scroll.setWidget(content)

    def _card(self, finding: Finding) -> QFrame:
        card = QFrame()
        card.setProperty("role", "card")
        place, message = label(finding.path, "muted"), label(finding.message, wrap=True)
        for text in (place, message):
            text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        jump = button(f"Line {finding.line}", partial(self.line_requested.emit, finding.line))
        jump.setAccessibleName(f"Show line {finding.line}: {finding.severity}: {finding.message}")
        top = QHBoxLayout()
        top.setSpacing(6)
        top.addWidget(label(finding.severity.capitalize(), _ROLES[finding.severity]))
        top.addWidget(place, 1)
        top.addWidget(jump)
        layout = QVBoxLayout(card)
        layout.setSpacing(2)
        layout.addLayout(top)
        layout.addWidget(message)
        if finding.fix:
            fix = button("Fix", partial(self.fix_requested.emit, finding))
            fix.setAccessibleName(f"Fix: {finding.fix}")
            fix.setEnabled(self.fix_all_button.isEnabled())
            self.fix_buttons.append(fix)
            top.addWidget(fix)
            remedy = label(f"Fix: {finding.fix}.", "muted", wrap=True)
            remedy.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            layout.addWidget(remedy)
        return card
