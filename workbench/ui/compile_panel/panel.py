"""Target, dimensions, precision, samples and the output folder; and Compile, which waits until the job can work."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtWidgets import QCheckBox, QScrollArea, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from workbench.app.workspace.model import OpenModel
from workbench.graph.model.facts import cache_text
from workbench.records.request.edits import EDITS
from workbench.records.request.obstacle import Obstacle, Subject
from workbench.records.request.option import Option
from workbench.records.request.quantization import AS_IT_IS
from workbench.records.request.request import OPTIONS, TARGET
from workbench.records.request.unused import offered_options
from workbench.records.request.wording import naming_controls
from workbench.targets.registry import TARGETS
from workbench.ui.cards import paragraph
from workbench.ui.compile_panel.advanced import AdvancedForm
from workbench.ui.compile_panel.dimensions import DimensionForm
from workbench.ui.compile_panel.form import OptionForm, group_heading
from workbench.ui.compile_panel.notices import SAVE_CONFIG, SET_UP_TARGET, SHOW_CHECKS, Notice
from workbench.ui.compile_panel.package import PackageForm
from workbench.ui.compile_panel.samples import SamplesField
from workbench.ui.compile_panel.targets import PartsForm, TargetForm
from workbench.ui.widgets import button, show_text, tooltip
from workbench.ui.workspace import QtWorkspace

_AWAITED: dict[Subject, str] = {
    "model": "the model",
    "config": "the config",
    "target": "a target",
    "dims": "a size",
    "lengths": "the lengths",
    "quantize": "the precision",
    "samples": "samples",
    "output": "an output folder",
    "advanced": "an advanced setting",
}
"""Completes "Waiting for ...", from the top of the panel down."""


class CompilePanel(QWidget):
    compile_requested = Signal()
    targets_requested = Signal()
    checks_requested = Signal()
    save_config_requested = Signal()

    def __init__(self, workspace: QtWorkspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.notices = {subject: Notice() for subject in _AWAITED}
        self._target_title, self._dimensions_title = group_heading(), group_heading()
        self.target, self.parts, self.package = TargetForm(), PartsForm(), PackageForm()
        self._target_advice = paragraph("", "warning")
        self._dimensions_note = paragraph("", "muted")
        self.dimensions = DimensionForm()
        self.exclude_cache = QCheckBox(EDITS["exclude_kv_cache"].label)
        self.cache_note = paragraph("", "muted")
        self.samples = SamplesField()
        self._speed_title = group_heading("Speed and size")
        self.lengths, self.precision, self.speed = OptionForm(), OptionForm(), OptionForm()
        self.output = OptionForm(headed=["output"])
        forms = {"package": self.lengths, "quantization": self.precision}
        for option in OPTIONS.values():
            if option.form == "main":
                (self.output if option.is_path else forms.get(option.group, self.speed)).add_option(option)
        self.unfold = QToolButton(autoRaise=True, arrowType=Qt.ArrowType.RightArrow)
        self.unfold.setText("Advanced")
        self.unfold.setCheckable(True)
        self.unfold.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.advanced: AdvancedForm | None = None
        self.waiting = QToolButton(autoRaise=True)
        self.waiting.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.waiting.setToolTip("Show what is missing")
        self.compile = button("&Compile", self.compile_requested.emit, "primary")
        self.compile.setMinimumHeight(36)
        self._lay_out()

        for form in (self.target, *self._forms, self.package):
            form.changed.connect(self._change)
        self.parts.changed.connect(self._change)
        self.samples.changed.connect(self._change)
        requests = {
            SET_UP_TARGET: self.targets_requested,
            SHOW_CHECKS: self.checks_requested,
            SAVE_CONFIG: self.save_config_requested,
        }
        for requested in (self.parts.requested, *(notice.requested for notice in self.notices.values())):
            requested.connect(lambda action: requests[action].emit())
        self.target.approached.connect(workspace.survey_targets)
        self.parts.approached.connect(workspace.survey_targets)
        self.dimensions.changed.connect(lambda dims: workspace.edit(dims=dims))
        self.samples.length_chosen.connect(lambda name, size: self.dimensions.enter(name, str(size)))
        self.exclude_cache.clicked.connect(lambda checked: workspace.edit(exclude_kv_cache=checked))
        self.unfold.toggled.connect(self._fold)
        self.waiting.clicked.connect(self._go_to_notice)
        workspace.changed.connect(self._refresh)
        workspace.examined.connect(self._refresh)
        self._refresh()

    @property
    def _forms(self) -> tuple[OptionForm, ...]:
        return self.lengths, self.precision, self.speed, self.output

    def enterEvent(self, event: QEvent) -> None:
        self._workspace.survey_targets()  # so that the list of targets knows their states when it opens

    def ask_for_samples(self) -> None:
        QTimer.singleShot(0, self, self._open_samples_menu)  # a panel that was just shown is not laid out yet

    def _open_samples_menu(self) -> None:
        self._scroller.ensureWidgetVisible(self.samples)
        self.samples.choose.setFocus()
        self.samples.choose.showMenu()

    def _lay_out(self) -> None:
        notices, content = self.notices, QWidget()
        self._column = QVBoxLayout(content)
        self._column.setContentsMargins(8, 2, 10, 4)
        self._column.setSpacing(5)
        for notice in (notices["model"], notices["config"]):
            notice.setContentsMargins(0, 9, 0, 0)
        for group in (
            (notices["model"], notices["config"]),
            (self._target_title, self.target, self.parts, notices["target"], self._target_advice),
            (self._dimensions_title, self.dimensions, notices["dims"], self._dimensions_note),
            (self.package, self.lengths, notices["lengths"], self.exclude_cache, self.cache_note),
            (self._speed_title, self.precision, notices["quantize"], self.samples, notices["samples"], self.speed),
            (group_heading("Output folder"), self.output, notices["output"]),
            (self.unfold, notices["advanced"]),
        ):
            for widget in group:
                self._column.addWidget(widget)
        self._column.insertSpacing(self._column.indexOf(self.unfold), 4)
        self._column.addStretch()
        self._scroller = scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroller.setWidget(content)
        footer = QVBoxLayout()
        footer.setContentsMargins(8, 0, 10, 4)
        footer.setSpacing(2)
        footer.addWidget(self.waiting)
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
        request, is_package, obstacles = model.request, model.makes_package, model.obstacles()
        offered = offered_options(request)
        self.package.show_package(model.folder, request, offered)
        if is_package:
            offered -= self.package.options
        for form in self._forms:
            form.show_values(request.get)
            form.show_only(offered)
            form.setVisible(bool(form.options & offered))
        self.precision.hide_choices("quantize", ["w8a8" if is_package else "w4a16"])
        self.precision.name_choice("quantize", None, AS_IT_IS if is_package else OPTIONS["quantize"].unset)
        if self.advanced:
            self.advanced.show_request(request, offered)
        self.samples.show_samples(request.data, model.reading.samples, request.edits.dims, is_chat=is_package)
        self.samples.setVisible(OPTIONS["samples"] in offered)
        self._show_targets(model, obstacles)
        self._show_cache(model, offered)
        self._show_sizes(model)
        self._show_obstacles(model, obstacles)

    def _show_targets(self, model: OpenModel, obstacles: Sequence[Obstacle]) -> None:
        folder, unready = model.folder, self._workspace.unready_targets
        has_parts = bool(folder and (len(folder.parts) > 1 or model.request.package.parts))
        self._target_title.setText("Parts and their targets" if has_parts else TARGET.label)
        self.target.show_request(model.request, unready)
        self.target.setVisible(not has_parts)
        self.parts.setVisible(has_parts)
        if folder and has_parts:
            self.parts.show_parts(folder, model.request, unready, obstacles)
        described, advice = model.reading.edited or model.reading.original, None
        if described and not described.compiled and not has_parts:
            advice = TARGETS[model.request.target].backend.advice(described.operators, described.opsets)
        show_text(self._target_advice, naming_controls(advice or ""))

    def _show_sizes(self, model: OpenModel) -> None:
        dimensions, is_packaged, note = model.dimensions, not self.package.isHidden(), ""
        if model.makes_package and dimensions:
            note = "A part on the NPU takes only these sizes."
        elif model.reading.original and not (dimensions or model.makes_package or model.is_pipeline):
            note = "Every shape is fixed already."
        show_text(self._dimensions_note, note)
        self.dimensions.show_dimensions(dimensions, model.request.edits, required=model.needs_fixed_shapes)
        self.dimensions.setVisible(bool(dimensions))
        self._dimensions_title.setText("Chat package" if is_packaged else EDITS["dims"].label)
        self._dimensions_title.setVisible(bool(dimensions or note or is_packaged or not model.makes_package))

    def _show_cache(self, model: OpenModel, offered: Collection[Option]) -> None:
        original, excluded = model.reading.original, model.request.edits.exclude_kv_cache
        has_cache = bool(original and original.cache)
        self.exclude_cache.setChecked(excluded)
        self.exclude_cache.setEnabled(excluded or has_cache)
        is_offered = EDITS["exclude_kv_cache"] in offered and not (model.makes_package and model.request.package.parts)
        self.exclude_cache.setVisible(is_offered)
        if model.is_pipeline:
            note = "The models are compiled to fit each other, and generate with a KV cache of fixed size."
        elif original is None or not is_offered:
            note = ""
        elif original.cache is None:
            note = "This model has no KV cache."
        elif excluded and model.is_genai_folder:
            note = "The result is a plain ONNX model. GenAI needs the cache and cannot use it."
        else:
            note = f"For use in a single pass. Removes {cache_text(original.cache)}."
        self.cache_note.setText(note)
        self.cache_note.setVisible(bool(note) and (has_cache or model.is_pipeline))
        self.exclude_cache.setToolTip(tooltip(note))

    def _show_obstacles(self, model: OpenModel, obstacles: Sequence[Obstacle]) -> None:
        with_parts = self.parts.notices if not self.parts.isHidden() else {}
        in_samples_field = model.reading.samples.error if model.reading.samples else None
        left = [each for each in obstacles if each.part not in with_parts and each.error is not in_samples_field]
        for subject, notice in self.notices.items():
            notice.show_first([each for each in left if each.subject == subject])
        subjects = {each.subject for each in obstacles}
        awaited = [text for subject, text in _AWAITED.items() if subject in subjects]
        more = f" and {len(awaited) - 1} more" if len(awaited) > 1 else ""
        if awaited:
            self.waiting.setText(f"Waiting for {awaited[0]}{more}")
        else:
            self.waiting.setText("" if model.examination else "Checking the job…")
        self.waiting.setEnabled(bool(awaited))
        self.waiting.setVisible(bool(self.waiting.text()))
        count = 1 if obstacles else len(model.jobs())
        self.compile.setText(f"&Compile for {count} targets" if count > 1 else "&Compile")
        self.compile.setEnabled(model.examination is not None and not obstacles)
        self.compile.setAccessibleDescription(" ".join(naming_controls(each.error.message) for each in obstacles))

    def _go_to_notice(self) -> None:
        """To the topmost, or to the samples, whose field says itself what is wrong with them."""
        notices = [each for each in (*self.notices.values(), *self.parts.notices.values()) if each.isVisible()]
        first = min(notices, key=lambda each: each.mapTo(self, each.rect().topLeft()).y(), default=None)
        if first is self.notices["advanced"]:
            self.unfold.setChecked(True)
        self._scroller.ensureWidgetVisible(first or self.samples, 0, 80)
        if first and first.action.isVisible():
            first.action.setFocus()
        elif first is self.notices["dims"]:
            self.dimensions.focus_needed()

    def _fold(self, unfolded: bool) -> None:
        self.unfold.setArrowType(Qt.ArrowType.DownArrow if unfolded else Qt.ArrowType.RightArrow)
        if self.advanced is None:
            self.advanced = AdvancedForm()
            self.advanced.changed.connect(self._change)
            self._column.insertWidget(self._column.indexOf(self.notices["advanced"]) + 1, self.advanced)
            self._refresh()
        self.advanced.setVisible(unfolded)
