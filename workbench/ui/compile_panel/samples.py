"""The drop zone for the user's own samples, and what was found in them."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QFrame, QHBoxLayout, QMenu, QPushButton, QVBoxLayout

from workbench.app.workspace.reading import SampleSummary
from workbench.base.files import absolute, shown
from workbench.records.request.wording import naming_controls
from workbench.ui.cards import paragraph
from workbench.ui.widgets import ElidedLabel, button, named, set_role, show_text, tooltip

_KINDS = "Samples (*.txt *.csv *.tsv *.jsonl *.npz *.wav *.flac *.mp3 *.jpg *.jpeg *.png);;All files (*)"
_PROMPTS = "Optional: drop a file of your own prompts. Without it, built-in ones are used."
_INVITATION = "Drop your own sentences, photos or recordings."


class SamplesField(QFrame):
    """The window takes a drop wherever it falls, so this only invites one."""

    changed = Signal(object)
    length_chosen = Signal(str, int)

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "samples")
        self._summary: SampleSummary | None = None
        self._name = ElidedLabel("heading")
        self.choose = named(QPushButton("Choose"), "Choose samples")
        self.choose.setAutoDefault(False)
        menu = QMenu(self)
        self.choose.setMenu(menu)
        menu.addAction("A file…", lambda: self._take(QFileDialog.getOpenFileName(self, "Samples", "", _KINDS)[0]))
        menu.addAction("A folder…", lambda: self._take(QFileDialog.getExistingDirectory(self, "Samples")))
        self._clear = menu.addAction("No samples", lambda: self.changed.emit({"samples": None}))
        self.found = paragraph("", "muted")
        self.use_length = button("", self._use_length)
        row = QHBoxLayout()
        row.addWidget(self._name, 1)
        row.addWidget(self.choose)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 8)
        column.setSpacing(4)
        column.addLayout(row)
        column.addWidget(self.found)
        column.addWidget(self.use_length)

    def show_samples(
        self,
        path: str | None,
        summary: SampleSummary | None,
        dims: dict[str, int] | None = None,
        *,
        is_chat: bool = False,
    ) -> None:
        self._summary = summary = summary if path else None
        self._name.setText(Path(path).name if path else "Samples")
        self._name.setToolTip(tooltip(path or ""))
        self._clear.setVisible(bool(path))
        found = naming_controls(summary.text) if summary else ""
        invitation = _PROMPTS if is_chat else _INVITATION
        show_text(self.found, found if path else invitation)
        set_role(self.found, "error" if summary and summary.is_error else "muted")
        proposal = summary.proposal if summary else None
        self.use_length.setVisible(proposal is not None and proposal[0] not in (dims or {}))
        self.use_length.setText(f"Use a length of {proposal[1]:,}" if proposal else "")

    def _take(self, path: str) -> None:
        if path:
            self.changed.emit({"samples": shown(absolute(path))})

    def _use_length(self) -> None:
        if self._summary and self._summary.proposal:
            self.length_chosen.emit(*self._summary.proposal)
