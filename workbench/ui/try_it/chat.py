"""Try a model that generates text: the original, the compiled folder, or both side by side."""

import contextlib
import functools
import threading
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.genai.config.consent import NeedsConsent
from workbench.plans.asking import open_answerer
from workbench.plans.chat.conversation import Conversation
from workbench.plans.chat.runnable import SharedInEmulator
from workbench.plans.reply import Answerer, Reply
from workbench.records.request.wording import TRY_CONTROLS, naming_controls
from workbench.ui import widgets
from workbench.ui.background import Background
from workbench.ui.try_it.transcript import Transcript
from workbench.ui.try_it.word_differences import mark_differences

_RECORDINGS = (".wav", ".flac", ".mp3")
_Sides = list[tuple[Transcript, Path]]


class TryIt(QWidget):
    unshared_requested = Signal()
    _received = Signal(object, object, str)

    def __init__(self) -> None:
        super().__init__()
        self.before_sending: Callable[[], bool] = lambda: True
        self._folders: tuple[Path | None, Path | None] | None = None
        self._is_chat = True
        self._answerers: dict[Path, Answerer] = {}
        self._cancel: threading.Event | None = None
        self._background = Background(self)

        self.folder = widgets.named(
            QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents), "Who answers"
        )
        self.system = widgets.named(QLineEdit(placeholderText="A system prompt, if you want one"), "System prompt")
        self.restart = widgets.button("Start again", self._start_again)
        self.original, self.compiled = Transcript("Original"), Transcript("Compiled")
        self.note = widgets.label(role="warning", wrap=True)
        self.unshared = widgets.button("Build an unshared copy", self.unshared_requested.emit)
        self.prompt = widgets.named(QLineEdit(), "Prompt")
        self.recording = widgets.button("A recording…", self._choose_recording)
        self.send = widgets.button("Send", self._send_or_stop, "primary")

        column = QVBoxLayout(self)
        rows: list[dict[QWidget, int]] = [
            {self.folder: 0, self.system: 1, self.restart: 0},
            {self.original: 1, self.compiled: 1},
            {self.prompt: 1, self.recording: 0, self.unshared: 0, self.send: 0},
        ]
        for row in rows:
            line = QHBoxLayout()
            column.addLayout(line, 1 if self.original in row else 0)
            for widget, share in row.items():
                line.addWidget(widget, share)
        column.insertWidget(2, self.note)
        self.note.hide()
        self.unshared.hide()

        self.folder.activated.connect(self._start_again)
        self.prompt.returnPressed.connect(self._send)
        self.prompt.textChanged.connect(self._show_state)
        self._received.connect(self._append, Qt.ConnectionType.QueuedConnection)
        self._show_state()

    def show_folders(
        self, original: Path | None, compiled: Path | None, *, is_chat: bool = True, note: str = ""
    ) -> None:
        """`original` is None if a result's source is gone. `note` stays in view below the replies."""
        widgets.show_text(self.note, note)
        if self._folders == (original, compiled):
            return
        self._folders, self._is_chat = (original, compiled), is_chat
        self.close_folders()
        self.folder.clear()
        if original and compiled:
            self.folder.addItems(["Compiled", "Original", "Side by side"])
        else:
            self.folder.addItem("Compiled" if compiled else "Original")
        self._start_again()

    def try_file(self, path: str) -> bool:
        """False if it is no recording for this model."""
        if self._is_chat or not path.lower().endswith(_RECORDINGS):
            return False
        self._send(path)
        return True

    def stop(self) -> None:
        """Cancel the reply, which ends its worker."""
        if self._cancel:
            self._cancel.set()
            self._background.forget()
            self._cancel = None
            self._answering.tell("Stopped.")
            self._show_state()

    def close_folders(self) -> None:
        """Free the models' memory."""
        self.stop()
        answerers, self._answerers = self._answerers, {}
        for answerer in answerers.values():
            threading.Thread(target=answerer.close, daemon=True).start()

    def _sides(self) -> _Sides:
        original, compiled = self._folders or (None, None)
        chosen = self.folder.currentText()
        sides = ((self.original, original, "Compiled"), (self.compiled, compiled, "Original"))
        return [(side, folder) for side, folder, other in sides if folder and chosen != other]

    def _start_again(self) -> None:
        """The folders are opened anew, so that a changed config counts."""
        self.close_folders()
        self.unshared.hide()
        for side in (self.original, self.compiled):
            side.clear()
        self._show_state()

    def _choose_recording(self) -> None:
        patterns = " ".join(f"*{ending}" for ending in _RECORDINGS)
        if path := QFileDialog.getOpenFileName(self, "A recording", filter=f"Recordings ({patterns})")[0]:
            self._send(path)

    def _send_or_stop(self) -> None:
        if self._cancel:
            self.stop()
        else:
            self._send()

    def _send(self, audio: str | None = None) -> None:
        prompt = None if audio else self.prompt.text().strip()
        if self._cancel or not (self._sides() and (prompt or audio) and self.before_sending()):
            return
        for side, _ in self._sides():
            side.add_prompt(prompt or Path(audio or "").name)
        self.prompt.clear()
        self._ask(self._sides(), prompt, audio)

    def _ask(self, sides: _Sides, prompt: str | None, audio: str | None, *, allow_native_code: bool = False) -> None:
        """One side after the other, so that neither slows the other's figures."""
        self._cancel = cancel = threading.Event() if sides else None
        self._show_state()
        if not sides:
            return
        side, folder = sides[0]
        answerers, system = self._answerers, self.system.text().strip() or None
        self._answering = side
        side.tell("Loading the model and reading the prompt…")

        def forward(text: str) -> None:
            with contextlib.suppress(RuntimeError):  # the tab was deleted meanwhile
                self._received.emit(cancel, side, text)

        def work() -> Reply:
            if folder not in answerers:
                answerers[folder] = open_answerer(folder, allow_native_code=allow_native_code)
            answerer = answerers[folder]
            if isinstance(answerer, Conversation):
                answerer.system = system
            return answerer.ask(prompt, audio=audio, on_text=forward, cancel=cancel)

        def done(reply: Reply) -> None:
            side.tell(
                naming_controls(" ".join([f"{reply.summary}.", *reply.remarks])),
                "warning" if reply.ended == "context" else "muted",
            )
            if audio and side is self.compiled and len(self._sides()) == 2:
                mark_differences(self.original, self.compiled)
            self._ask(sides[1:], prompt, audio)

        self._background.run(work, done, functools.partial(self._failed, sides, prompt, audio))

    def _failed(self, sides: _Sides, prompt: str | None, audio: str | None, error: WorkbenchError) -> None:
        can_unshare = isinstance(error, SharedInEmulator) and bool(self._folders and self._folders[0])
        is_offer = can_unshare or isinstance(error, NeedsConsent)
        side, _ = sides[0]
        if is_offer:
            side.tell(error.message, "warning")
        else:
            side.tell(naming_controls(str(error), TRY_CONTROLS), "error")
        self.unshared.setVisible(can_unshare)
        warning = "It can do anything that you can. Load it only if you trust it."
        if isinstance(error, NeedsConsent) and widgets.ask(self, error.message, warning, "Load it"):
            self._ask(sides, prompt, audio, allow_native_code=True)
        else:
            self._ask(sides[1:], prompt, audio)

    def _append(self, reply: threading.Event, side: Transcript, text: str) -> None:
        if reply is self._cancel:
            side.add_reply(text)
            side.tell("Replying…")

    def _show_state(self) -> None:
        shown = [side for side, _ in self._sides()]
        for side in (self.original, self.compiled):
            side.setVisible(side in shown)
        self.system.setVisible(self._is_chat)
        self.recording.setVisible(not self._is_chat)
        self.prompt.setPlaceholderText("Type a message" if self._is_chat else "Type a text, or drop a recording")
        self.folder.setEnabled(not self._cancel and self.folder.count() > 1)
        self.recording.setEnabled(not self._cancel)
        self.send.setText("Stop" if self._cancel else "Send")
        self.send.setEnabled(bool(self._cancel or (shown and self.prompt.text().strip())))
