"""The settings that only a GenAI folder has, for the panel beside the Compile button."""

import itertools
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QSizePolicy, QSpinBox, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.base.limits import MAX_DIMENSION
from workbench.genai.config.sections import DECODER
from workbench.plans.chat.lengths import SHORTEST_WINDOW
from workbench.plans.chat.overview import Overview, overview, packages_decoder, require_decoder_target
from workbench.records.request.request import Request
from workbench.targets.registry import TARGETS
from workbench.ui import widgets
from workbench.ui.background import Background

_AUTOMATIC = 0


def _spin(name: str, least: int, step: int, suffix: str, tip: str) -> QSpinBox:
    box = QSpinBox(minimum=least, maximum=MAX_DIMENSION, singleStep=step, suffix=suffix)
    box.setKeyboardTracking(False)
    box.setAccessibleName(name)
    box.setToolTip(widgets.tooltip(tip))
    box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return box


def _form() -> tuple[QWidget, QFormLayout]:
    form = QFormLayout(holder := QWidget())
    form.setContentsMargins(0, 0, 0, 0)
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return holder, form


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

        self.prompt_window = _spin("Prompt window", SHORTEST_WINDOW, 16, " tokens", "Prompt tokens for each pass.")
        self.context = _spin("Context length", 1, 512, " tokens", "The most tokens that a conversation holds.")
        self.budget = _spin("Compile memory", _AUTOMATIC, 256, " MiB", "Layers compile in chunks that fit this.")
        self.budget.setSpecialValueText("Automatic")
        self.share = QCheckBox("Share weights")
        self.share.setToolTip(
            widgets.tooltip("One binary for the prompt and token graphs. The emulator cannot run it.")
        )
        self.cache = widgets.label(role="muted")
        self.problem = widgets.label(role="warning", wrap=True)

        self._parts, self._part_rows = _form()
        self._decoder, rows = _form()
        rows.addRow("Prompt window", self.prompt_window)
        rows.addRow("Context length", self.context)
        rows.addRow("KV cache", self.cache)
        rows.addRow("Compile memory", self.budget)
        rows.addRow(self.share)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (self._parts, self._decoder, self.problem):
            column.addWidget(widget)

        self.prompt_window.valueChanged.connect(lambda value: self._change(window=value))
        self.context.valueChanged.connect(lambda value: self._change(context_length=value))
        self.budget.valueChanged.connect(lambda value: self._change(memory_budget=value or None))
        self.share.toggled.connect(lambda value: self._change(share_weights=value))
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
        while self._part_rows.rowCount():
            self._part_rows.removeRow(0)
        self.pickers = {name: self._picker(name) for name in found.parts} if found and len(found.parts) > 1 else {}
        for earlier, later in itertools.pairwise(
            [*self.pickers.values(), self.prompt_window, self.context, self.budget, self.share]
        ):
            self.setTabOrder(earlier, later)
        self._show()

    def _picker(self, part: str) -> QComboBox:
        picker = QComboBox()
        picker.setAccessibleName(f"Target for {part}")
        picker.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        picker.addItem("Keep as it is", None)
        for target in TARGETS.values():
            picker.addItem(target.label, target.id)
        picker.activated.connect(self._pick)
        name = widgets.ElidedLabel()
        name.setText(part)
        name.setFixedWidth(self.fontMetrics().horizontalAdvance("Compile memory"))
        name.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        self._part_rows.addRow(name, picker)
        return picker

    def _pick(self) -> None:
        parts = {name: picker.currentData() for name, picker in self.pickers.items() if picker.currentData()}
        self._change(parts={} if parts == {DECODER: self._request.target} else parts)

    def _change(self, **fields: Any) -> None:
        self._request = self._request.replace(**fields)
        self._show()
        self.changed.emit(fields)

    def _show(self) -> None:
        request, found = self._request, self._overview
        parts = request.package.parts or {DECODER: request.target}
        for name, picker in self.pickers.items():
            picker.setCurrentIndex(max(0, picker.findData(parts.get(name))))
        is_packaged = DECODER in parts and packages_decoder(parts[DECODER])
        lengths = found.lengths if found else None
        problem = found.refusal if found and is_packaged else ""
        context = request.package.context_length or (
            lengths.proposed(request.package.window) if lengths else self.context.minimum()
        )
        try:
            require_decoder_target(parts.get(DECODER))
            if lengths and is_packaged:
                lengths.context(request.package.window, request.package.context_length)
        except WorkbenchError as error:
            problem = error.message
        values = request.package.window, context, request.package.memory_budget or _AUTOMATIC
        for box, value in zip((self.prompt_window, self.context, self.budget), values, strict=True):
            with QSignalBlocker(box):
                box.setValue(value)
        with QSignalBlocker(self.share):
            self.share.setChecked(request.package.share_weights)
        self.cache.setText(lengths.cache_size(context) if lengths else "")
        self._parts.setVisible(bool(self.pickers))
        self._decoder.setVisible(is_packaged and lengths is not None)
        widgets.show_text(self.problem, problem)
