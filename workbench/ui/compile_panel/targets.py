"""The target of a model, with any further ones; or a target for each part of a GenAI folder."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLabel, QMenu, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.genai.config.sections import DECODER, Section, find_sections
from workbench.plans.chat.overview import Overview, packages_decoder
from workbench.plans.chat.proposal import EVERY_LENGTH
from workbench.records.request.obstacle import Obstacle
from workbench.records.request.package import KEEP
from workbench.records.request.request import TARGET, Request
from workbench.records.request.unused import part_targets
from workbench.records.request.wording import naming_controls
from workbench.targets.backend import Target
from workbench.targets.catalogue import provider_id
from workbench.targets.registry import TARGETS
from workbench.ui.cards import paragraph
from workbench.ui.compile_panel.form import OptionForm
from workbench.ui.compile_panel.notices import Notice
from workbench.ui.widgets import named, show_text, tooltip

_LABELS = {target.id: target.label for target in TARGETS.values()}


class TargetForm(OptionForm):
    def __init__(self) -> None:
        super().__init__(headed=[TARGET.name])
        self.add_choice(TARGET.name, TARGET.label, _LABELS)
        self.also_for = named(QPushButton(), "Also compile for")
        self.also_for.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        menu = QMenu(self)
        self.also_for.setMenu(menu)
        for target in TARGETS.values():
            action = menu.addAction(target.label)
            action.setCheckable(True)
            action.setData(target.id)
        menu.triggered.connect(
            lambda: self._tell("also_for", [each.data() for each in menu.actions() if each.isChecked()])
        )
        self.add_row("Also for", self.also_for)

    def show_request(self, request: Request, unready: Collection[str]) -> None:
        self.show_values(request.get)
        others = [each for each in request.also_for if each != request.target]
        if len(others) > 1:
            self.also_for.setText(f"{len(others)} more targets")
        else:
            self.also_for.setText(_LABELS[others[0]] if others else "No other target")
        self.also_for.setToolTip(tooltip("\n".join(_LABELS[each] for each in others)))
        for action in self.also_for.menu().actions():
            target = action.data()
            action.setText(_name(target, unready))
            action.setChecked(target in others)
            action.setVisible(target != request.target)
            self.name_choice(TARGET.name, target, action.text())


class PartsForm(QWidget):
    """A picker for each part, which offers only the targets that the part can have."""

    changed = Signal(object)
    approached = Signal()
    requested = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[str, _PartRow] = {}
        self._chosen: dict[str, str] = {}
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(5)

    @property
    def controls(self) -> dict[str, QWidget]:
        return {part: row.form.controls[part] for part, row in self._rows.items()}

    @property
    def notices(self) -> dict[str, Notice]:
        return {part: row.notice for part, row in self._rows.items()}

    def show_parts(
        self, folder: Overview, request: Request, unready: Collection[str], obstacles: Sequence[Obstacle]
    ) -> None:
        if folder.parts != list(self._rows):
            self._rebuild(folder.parts)
        targets, sections = part_targets(request), find_sections(folder.config)
        self._chosen = {part: targets[part].id if part in targets else KEEP for part in folder.parts}
        for part, (form, hint, notice) in self._rows.items():
            chosen = self._chosen[part]
            form.show_values(self._chosen.get)
            impossible = [each.id for each in TARGETS.values() if not _can_take(folder, part, each)]
            form.hide_choices(part, [each for each in impossible if each != chosen])
            for target in TARGETS:
                form.name_choice(part, target, _name(target, unready))
            own = [each for each in obstacles if each.part == part]
            notice.show_first(own)
            show_text(hint, "" if own else _hint(folder, sections[part], chosen))
            refusal = folder.refusal if part == DECODER else None
            hint.setToolTip(tooltip(naming_controls(refusal.message) if refusal else ""))

    def _rebuild(self, parts: Sequence[str]) -> None:
        for row in self._rows.values():
            for widget in row:
                widget.hide()
                widget.deleteLater()
        self._rows = {part: _PartRow(OptionForm(), paragraph("", "muted"), Notice()) for part in parts}
        for part, row in self._rows.items():
            row.form.add_choice(part, part, {KEEP: "Keep as it is", **_LABELS})
            row.form.controls[part].setAccessibleName(f"Target for {part}")
            row.form.changed.connect(self._choose)
            row.form.approached.connect(self.approached)
            row.notice.requested.connect(self.requested)
            for widget in row:
                self._column.addWidget(widget)

    def _choose(self, change: dict[str, str]) -> None:
        """With no part named, the job would take the decoder."""
        chosen = self._chosen | change
        self.changed.emit({"parts": {part: each for part, each in chosen.items() if each != KEEP} or chosen})


class _PartRow(NamedTuple):
    form: OptionForm
    hint: QLabel
    notice: Notice


def _name(target: str, unready: Collection[str]) -> str:
    return f"{_LABELS[target]} (not ready)" if target in unready else _LABELS[target]


def _can_take(folder: Overview, part: str, target: Target) -> bool:
    if part != DECODER:
        return not target.others
    return not target.is_npu or (folder.refusal is None and packages_decoder(target.id))


def _hint(folder: Overview, section: Section, chosen: str) -> str:
    devices = [name for name in section.providers if provider_id(name) != "cpu"]
    if chosen == KEEP and devices:
        return f"It will need {devices[0]}, as its config says."
    sentences = []
    if section.name == DECODER and folder.refusal:
        sentences.append(_why_not_on_npu(folder.refusal))
    if chosen != KEEP:
        target = TARGETS[chosen]
        if section.name != DECODER and section.name in EVERY_LENGTH and target.is_npu:
            sentences.append("Generating feeds it every length, and an NPU takes only one. The CPU suits it better.")
        own = provider_id(target.backend.genai_name or "cpu")
        replaced = [name for name in devices if provider_id(name) != own]
        if replaced:
            sentences.append(f"The output will not use {replaced[0]} or its options.")
    return " ".join(sentences)


def _why_not_on_npu(refusal: WorkbenchError) -> str:
    from workbench.plans.chat.decoder import NotPackageable  # it loads ONNX, which the window must not wait for

    if isinstance(refusal, NotPackageable):
        return f"It cannot go to an NPU: {naming_controls(refusal.reason)}."
    return naming_controls(refusal.message)
