"""The settings that only a GenAI folder has, for the panel beside the Compile button."""

import itertools
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QSizePolicy, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.genai.config.sections import DECODER
from workbench.plans.chat.overview import (
    Overview,
    context_for,
    overview,
    packages_decoder,
    proposed_context,
    require_decoder_target,
)
from workbench.records.request.request import OPTIONS, Request
from workbench.records.request.unused import offered_options, part_targets
from workbench.targets.registry import TARGETS
from workbench.ui import widgets
from workbench.ui.background import Background
from workbench.ui.compile_panel.form import OptionForm


class PackageSettings(QWidget):
    changed = Signal(object)
    """A dict of the Request fields that the user changed."""

    def __init__(self) -> None:
        super().__init__()
        self._folder: Path | None = None
        self._request = Request()
        self._overview: Overview | None = None
        self._background = Background(self)
        self.pickers: dict[str, QComboBox] = {}

        self.cache = widgets.label(role="muted")
        self.problem = widgets.label(role="warning", wrap=True)
        self._parts, self.form = OptionForm(), OptionForm()
        self.form.add_option(OPTIONS["window"])
        self.form.add_option(OPTIONS["context_length"])
        self.form.rows.addRow("KV cache", self.cache)
        self.form.add_option(OPTIONS["memory_budget"])
        self.form.add_option(OPTIONS["share_weights"])
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (self._parts, self.form, self.problem):
            column.addWidget(widget)

        self.form.changed.connect(self._change)
        self._show()

    def show_folder(self, folder: Path, request: Request) -> None:
        """Call it again whenever the request changes. The folder is read when it is another one."""
        self._request = request
        if folder != self._folder:
            self._folder = folder
            self._opened(None)
            self._background.run(lambda: overview(folder), self._opened, self._unreadable)
        self._show()

    def _unreadable(self, error: WorkbenchError) -> None:
        self._opened(Overview([], refusal=str(error)))

    def _opened(self, found: Overview | None) -> None:
        self._overview = found
        while self._parts.rows.rowCount():
            self._parts.rows.removeRow(0)
        self.pickers = {name: self._picker(name) for name in found.parts} if found and len(found.parts) > 1 else {}
        for earlier, later in itertools.pairwise([*self.pickers.values(), *self.form.controls.values()]):
            self.setTabOrder(earlier, later)
        self._show()

    def _picker(self, part: str) -> QComboBox:
        picker = QComboBox()
        picker.setAccessibleName(f"Target for {part}")
        picker.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        picker.addItem("Keep as it is", None)
        for target in (each for each in TARGETS.values() if not each.others):
            picker.addItem(target.label, target.id)
        picker.activated.connect(self._pick)
        name = widgets.ElidedLabel()
        name.setText(part)
        name.setFixedWidth(self.fontMetrics().horizontalAdvance(OPTIONS["memory_budget"].label))
        name.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        self._parts.rows.addRow(name, picker)
        return picker

    def _pick(self) -> None:
        parts = {name: picker.currentData() for name, picker in self.pickers.items() if picker.currentData()}
        is_default = part_targets(self._request.replace(parts=parts)) == part_targets(self._request.replace(parts={}))
        self._change({"parts": {} if is_default else parts})

    def _change(self, fields: dict[str, Any]) -> None:
        self._request = self._request.replace(**fields)
        self._show()
        self.changed.emit(fields)

    def _show(self) -> None:
        request, found = self._request, self._overview
        parts = {name: target.id for name, target in part_targets(request).items()}
        for name, picker in self.pickers.items():
            picker.setCurrentIndex(max(0, picker.findData(parts.get(name))))
        self._parts.setVisible(bool(self.pickers))
        lengths, problem = None, ""
        if found and DECODER in parts and packages_decoder(parts[DECODER]):
            lengths, problem = found.lengths, found.refusal
        self.form.setVisible(lengths is not None)
        try:
            require_decoder_target(parts.get(DECODER))
            if lengths:
                target, options = TARGETS[parts[DECODER]], request.package
                context = options.context_length or proposed_context(target, lengths, options.window)
                self.form.show_only(offered_options(request.replace(source=shown(self._folder or Path()))))
                self.form.show_values(lambda name: context if name == "context_length" else request.get(name))
                self.cache.setText(lengths.cache_size(context))
                context_for(target, lengths, options)
        except WorkbenchError as error:
            problem = error.message
        widgets.show_text(self.problem, problem)
