"""What stops the job, said beneath the control that removes it."""

import re
from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from workbench.app.workspace.model import UnsavedConfig
from workbench.base.wording import counted
from workbench.genai.config.checks.failure import BadConfig
from workbench.records.request.obstacle import Obstacle
from workbench.records.request.wording import naming_controls
from workbench.targets.status import NotReady
from workbench.ui.cards import paragraph
from workbench.ui.widgets import button, show_text, tooltip

SET_UP_TARGET, SAVE_CONFIG, SHOW_CHECKS = "Set it up…", "Save the config", "Show the checks"
_LONG_WORD = re.compile(r"\S{30,}")


class Notice(QWidget):
    """It shows one obstacle at a time, and takes no room without one."""

    requested = Signal(str)
    """With the text of its button."""

    def __init__(self) -> None:
        super().__init__()
        self.text = paragraph("", "error")
        self.action = button("", lambda: self.requested.emit(self.action.text()))
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 2)
        column.setSpacing(4)
        column.addWidget(self.text)
        column.addWidget(self.action, alignment=Qt.AlignmentFlag.AlignLeft)
        self.hide()

    def show_first(self, obstacles: Sequence[Obstacle]) -> None:
        text, action = _wording(obstacles[0]) if obstacles else ("", "")
        show_text(self.text, _LONG_WORD.sub(_breakable, text))
        self.text.setToolTip(tooltip(naming_controls(str(obstacles[0].error)) if obstacles else ""))
        self.action.setText(action)
        self.action.setVisible(bool(action))
        self.setVisible(bool(text))


def _breakable(word: re.Match[str]) -> str:
    """A label cuts off a word that is wider than itself, such as a path."""
    return "\N{ZERO WIDTH SPACE}".join(word[0])


def _wording(obstacle: Obstacle) -> tuple[str, str]:
    """The text and its button. A button, or the field above, stands in for the advice."""
    error = obstacle.error
    if isinstance(error, NotReady):
        return f"{error.status.label} is not ready. {error.status.reason}", SET_UP_TARGET
    if isinstance(error, UnsavedConfig):
        return error.message, SAVE_CONFIG
    if isinstance(error, BadConfig):
        return f"The config has {counted(len(error.errors), 'error')}, so the runtime would fail.", SHOW_CHECKS
    if obstacle.subject == "config":
        return naming_controls(error.message), SHOW_CHECKS
    return naming_controls(error.message if obstacle.subject in ("dims", "output") else str(error)), ""
