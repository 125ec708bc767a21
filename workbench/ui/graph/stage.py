"""The place of the graph: the canvas where Chromium works, and otherwise a message that offers the browser."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QStackedWidget, QVBoxLayout

from workbench.base.errors import WorkbenchError
from workbench.records.request.wording import naming_controls
from workbench.ui.background import Background
from workbench.ui.graph.native_surface import make_native
from workbench.ui.graph.trial import require_sandbox
from workbench.ui.widgets import button, label

if TYPE_CHECKING:
    from workbench.ui.graph.canvas import Canvas

_OFFER = "The same preview opens in your browser. It is served on this machine only, and sends nothing out."


class Stage(QStackedWidget):
    started = Signal(object)
    """With the new canvas."""
    lost = Signal()
    browser_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.canvas: Canvas | None = None
        self.trouble = ""
        """Why there is no canvas."""
        self._trial = Background(self)
        self.message = label(role="heading", wrap=True)
        self.advice = label(role="muted", wrap=True)
        self.browser_button = button("Open in browser", self.browser_wanted.emit, "primary")
        self.retry_button = button("Try again", self._retry)
        self._card = QFrame()
        self._card.setProperty("role", "card")
        buttons = QHBoxLayout()
        buttons.addStretch()
        buttons.addWidget(self.browser_button)
        buttons.addWidget(self.retry_button)
        buttons.addStretch()
        column = QVBoxLayout(self._card)
        column.addStretch()
        for line in (self.message, self.advice):
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)
            line.setMinimumWidth(1)
            column.addWidget(line)
        column.addLayout(buttons)
        column.addStretch()
        self.addWidget(self._card)

    def start(self) -> None:
        if self.trouble:
            self.say(self.trouble, _OFFER)
        elif self.canvas is None and not self._trial.busy:
            self.say("Starting the viewer…")
            self._trial.run(require_sandbox, self._make_canvas, lambda error: self._give_up(error.message))

    def say(self, message: str, advice: str = "") -> None:
        self.message.setText(message)
        self.advice.setText(advice)
        self.browser_button.setVisible(advice == _OFFER)
        self.retry_button.setVisible(advice == _OFFER)
        self.setCurrentWidget(self._card)

    def show_error(self, error: WorkbenchError) -> None:
        self.say(naming_controls(error.message), naming_controls(error.advice))

    def show_canvas(self) -> None:
        if self.canvas:
            self.setCurrentWidget(self.canvas)

    def shutdown(self) -> None:
        self._trial.forget()
        if canvas := self.canvas:
            self.canvas = None
            self.removeWidget(canvas)
            canvas.dispose()

    def _make_canvas(self, _: None) -> None:
        try:
            from workbench.ui.graph.canvas import Canvas
        except ImportError as error:
            self._give_up(f"The built-in viewer needs Qt WebEngine, which cannot be loaded here ({error}).")
            return
        make_native(self)
        self.canvas = Canvas(self)
        self.canvas.died.connect(self._on_death, Qt.ConnectionType.QueuedConnection)
        self.addWidget(self.canvas)
        self.started.emit(self.canvas)

    def _on_death(self) -> None:
        self._give_up("The built-in viewer's process ended.")

    def _give_up(self, trouble: str) -> None:
        self.shutdown()
        self.trouble = trouble
        self.say(trouble, _OFFER)
        self.lost.emit()

    def _retry(self) -> None:
        self.trouble = ""
        self.start()
