"""The drop zone for the user's own samples, and what was found in them."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QFrame, QHBoxLayout, QMenu, QPushButton, QVBoxLayout

from workbench.app.workspace.reading import SampleSummary
from workbench.base.files import absolute, shown
from workbench.records.request.samples import SampleSettings
from workbench.records.request.wording import naming_controls
from workbench.ui.cards import paragraph
from workbench.ui.compile_panel.scaling import ScalingForm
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
        self._name = ElidedLabel()
        self.choose = named(QPushButton("Choose"), "Choose samples")
        self.choose.setAutoDefault(False)
        menu = QMenu(self)
        self.choose.setMenu(menu)
        menu.addAction("A file…", lambda: self._take(QFileDialog.getOpenFileName(self, "Samples", "", _KINDS)[0]))
        self._folder = menu.addAction(
            "A folder…", lambda: self._take(QFileDialog.getExistingDirectory(self, "Samples"))
        )
        self._clear = menu.addAction("No samples", lambda: self.changed.emit({"samples": None}))
        self.found = paragraph("", "muted")
        self.use_length = button("", self._use_length)
        self.scaling = ScalingForm()
        self.scaling.changed.connect(self.changed)
        self.scaling.hide()
        row = QHBoxLayout()
        row.addWidget(self._name, 1)
        row.addWidget(self.choose)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 8)
        column.setSpacing(4)
        column.addLayout(row)
        column.addWidget(self.found)
        column.addWidget(self.use_length)
        column.addWidget(self.scaling)

    def show_samples(
        self,
        data: SampleSettings,
        summary: SampleSummary | None,
        dims: dict[str, int] | None = None,
        *,
        is_chat: bool = False,
    ) -> None:
        path = data.samples
        self._summary = summary = summary if path else None
        self._name.setText(Path(path).name if path else "Samples")
        self._name.setToolTip(tooltip(path or ""))
        self._clear.setVisible(bool(path))
        self._folder.setVisible(not is_chat)
        found = naming_controls(summary.text) if summary else ""
        invitation = _PROMPTS if is_chat else _INVITATION
        show_text(self.found, found if path else invitation)
        role = "error" if summary and summary.error else "muted"
        set_role(self.found, "warning" if summary and summary.needs_scaling else role)
        proposal = summary.proposal if summary else None
        self.use_length.setVisible(proposal is not None and proposal[0] not in (dims or {}))
        self.use_length.setText(f"Use a length of {proposal[1]:,}" if proposal else "")
        self._show_scaling(data, summary)

    def _show_scaling(self, data: SampleSettings, summary: SampleSummary | None) -> None:
        self.scaling.show_settings(data)
        is_stated = any((data.pixel_scale, data.pixel_mean, data.pixel_std))
        is_typing = self.scaling.isAncestorOf(self.window().focusWidget() or self)
        is_asked = summary.needs_scaling if summary else False
        self.scaling.setVisible(bool(data.samples) and (is_stated or is_asked or is_typing))

    def _take(self, path: str) -> None:
        if path:
            self.changed.emit({"samples": shown(absolute(path))})

    def _use_length(self) -> None:
        if self._summary and self._summary.proposal:
            self.length_chosen.emit(*self._summary.proposal)
