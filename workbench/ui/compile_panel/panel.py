"""Target, dimensions, precision, samples, the KV cache, the output folder, and Compile."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QCheckBox, QScrollArea, QToolButton, QVBoxLayout, QWidget

from workbench.app.workspace.model import OpenModel
from workbench.base.files import absolute
from workbench.graph.model.facts import cache_text
from workbench.records.request.edits import EDITS
from workbench.records.request.quantization import AS_IT_IS
from workbench.records.request.request import OPTIONS, TARGET
from workbench.records.request.unused import offered_options
from workbench.records.request.wording import naming_controls
from workbench.targets.registry import TARGETS
from workbench.ui.compile_panel.advanced import AdvancedForm
from workbench.ui.compile_panel.dimensions import DimensionForm
from workbench.ui.compile_panel.form import OptionForm
from workbench.ui.compile_panel.samples import SamplesField
from workbench.ui.widgets import button, label, show_text
from workbench.ui.workspace import QtWorkspace

if TYPE_CHECKING:
    from workbench.ui.package_settings import PackageSettings


class CompilePanel(QWidget):
    compile_requested = Signal()

    def __init__(self, workspace: QtWorkspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.target = OptionForm()
        self.target.add_choice(TARGET.name, TARGET.label, {target.id: target.label for target in TARGETS.values()})
        self._target_advice = label(role="warning", wrap=True)
        self._dimensions_title = label(role="heading")
        self._dimensions_note = label(role="muted", wrap=True)
        self.dimensions = DimensionForm()
        self.package: PackageSettings | None = None
        self.exclude_cache = QCheckBox(EDITS["exclude_kv_cache"].label)
        self.cache_note = label(role="muted", wrap=True)
        self.samples = SamplesField()
        self.lengths, self.precision, self.output = OptionForm(), OptionForm(), OptionForm()
        forms = {"package": self.lengths, "quantization": self.precision}
        for option in OPTIONS.values():
            if option.form == "main":
                forms.get(option.group, self.output).add_option(option)
        self.unfold = QToolButton(autoRaise=True, arrowType=Qt.ArrowType.RightArrow)
        self.unfold.setText("Advanced")
        self.unfold.setCheckable(True)
        self.unfold.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.advanced: AdvancedForm | None = None
        self._obstacle = label(role="muted", wrap=True)
        self.compile = button("&Compile", self.compile_requested.emit, "primary")
        self.compile.setMinimumHeight(36)
        self._lay_out()

        for form in (self.target, self.precision, self.samples, self.output, self.lengths):
            form.changed.connect(self._change)
        self.dimensions.changed.connect(lambda dims: workspace.edit(dims=dims))
        self.samples.length_chosen.connect(lambda name, size: self.dimensions.enter(name, str(size)))
        self.exclude_cache.clicked.connect(lambda checked: workspace.edit(exclude_kv_cache=checked))
        self.unfold.toggled.connect(self._fold)
        workspace.changed.connect(self._refresh)
        self._refresh()

    def ask_for_samples(self) -> None:
        QTimer.singleShot(0, self, self._open_samples_menu)  # a panel that was just shown is not laid out yet

    def _open_samples_menu(self) -> None:
        self._scroller.ensureWidgetVisible(self.samples)
        self.samples.choose.setFocus()
        self.samples.choose.showMenu()

    def _lay_out(self) -> None:
        content = QWidget()
        self._column = QVBoxLayout(content)
        self._column.setContentsMargins(8, 10, 10, 4)
        for group in (
            (self.target, self._target_advice),
            (self._dimensions_title, self._dimensions_note, self.dimensions, self.lengths),
            (self.precision, self.samples),
            (self.exclude_cache, self.cache_note),
            (self.output, self.unfold),
        ):
            for widget in group:
                self._column.addWidget(widget)
            self._column.addSpacing(8)
        self._column.addStretch()
        self._scroller = scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroller.setWidget(content)
        footer = QVBoxLayout()
        footer.setContentsMargins(8, 0, 10, 4)
        footer.addWidget(self._obstacle)
        footer.addWidget(self.compile)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(scroller)
        layout.addLayout(footer)
        self.setMinimumWidth(300)

    def _change(self, fields: dict[str, object]) -> None:
        self._workspace.change(**fields)

    def _refresh(self) -> None:
        model = self._workspace.current
        if model is None or self._workspace.results:
            return
        request, is_package = model.request, model.makes_package
        offered = offered_options(request)
        if is_package:
            package = self._package_settings()
            package.show_folder(absolute(request.source), request)
            offered -= package.form.options
        if self.package:
            self.package.setVisible(is_package)
        self.target.show_values(request.get)
        for form in (self.lengths, self.precision, self.output):
            form.show_values(request.get)
            form.show_only(offered)
            form.setVisible(bool(form.options & offered))
        self.precision.hide_choices("quantize", ["w8a8" if is_package else "w4a16"])
        self.precision.name_choice("quantize", None, AS_IT_IS if is_package else OPTIONS["quantize"].unset)
        if self.advanced:
            self.advanced.show_request(request, offered)
        self.samples.show_samples(request.data, model.reading.samples, request.edits.dims, is_chat=is_package)
        self.samples.setVisible(OPTIONS["samples"] in offered)
        self.exclude_cache.setVisible(EDITS["exclude_kv_cache"] in offered)
        self._show_advice(model)
        self._show_sizes(model, is_package)
        self._show_cache(model)
        obstacle = model.obstacle()
        show_text(self._obstacle, naming_controls(obstacle))
        self.compile.setEnabled(not obstacle)

    def _show_advice(self, model: OpenModel) -> None:
        described, advice = model.reading.edited or model.reading.original, None
        if described and not described.compiled:
            advice = TARGETS[model.request.target].backend.advice(described.operators, described.opsets)
        show_text(self._target_advice, advice or "")

    def _show_sizes(self, model: OpenModel, is_package: bool) -> None:
        dimensions = model.dimensions
        self._dimensions_title.setText("GenAI package" if is_package else EDITS["dims"].label)
        is_fixed = model.reading.original is not None and not (dimensions or is_package or model.is_pipeline)
        show_text(self._dimensions_note, "Every shape is fixed already." if is_fixed else "")
        self.dimensions.show_dimensions(dimensions, model.request.edits, required=model.needs_fixed_shapes)
        self.dimensions.setVisible(bool(dimensions))

    def _package_settings(self) -> "PackageSettings":
        if self.package is None:
            from workbench.ui.package_settings import PackageSettings

            self.package = PackageSettings()
            self.package.changed.connect(self._change)
            self._column.insertWidget(self._column.indexOf(self.dimensions), self.package)
        return self.package

    def _show_cache(self, model: OpenModel) -> None:
        original, excluded = model.reading.original, model.request.edits.exclude_kv_cache
        self.exclude_cache.setChecked(excluded)
        self.exclude_cache.setEnabled(excluded or bool(original and original.cache))
        if model.is_pipeline:
            note = "The models are compiled to fit each other, and generate with a KV cache of fixed size."
        elif original is None:
            note = ""
        elif original.cache is None:
            note = "This model has no KV cache."
        elif excluded and model.is_genai_folder:
            note = "The result is a plain ONNX model. GenAI needs the cache and cannot use it."
        else:
            note = f"For use in a single pass. Removes {cache_text(original.cache)}."
        show_text(self.cache_note, note)

    def _fold(self, unfolded: bool) -> None:
        self.unfold.setArrowType(Qt.ArrowType.DownArrow if unfolded else Qt.ArrowType.RightArrow)
        if self.advanced is None:
            self.advanced = AdvancedForm()
            self.advanced.changed.connect(self._change)
            self._column.insertWidget(self._column.indexOf(self.unfold) + 1, self.advanced)
            self._refresh()
        self.advanced.setVisible(unfolded)
