"""The Edit tab: the list of steps, the chosen one's form, and the signature that results."""

from collections.abc import Callable, Mapping
from itertools import pairwise

from msgspec.structs import replace
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QScrollArea, QSplitter, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.base.undo import UndoHistory
from workbench.graph.model.description import Description, StepAdvice
from workbench.graph.steps.sentence_advice import with_proposed
from workbench.graph.steps.spec import Step
from workbench.graph.steps.syntax import format_spec
from workbench.graph.transforms.edits import StepError, steps_of
from workbench.records.request.request import Request
from workbench.records.request.wording import naming_controls
from workbench.ui.edit.add_menu import AddMenu, choose_model
from workbench.ui.edit.form import StepForm
from workbench.ui.edit.picture import PicturePreview
from workbench.ui.edit.step_list import StepList
from workbench.ui.icons import IconButton
from workbench.ui.signature import SignatureView
from workbench.ui.widgets import button, label, tooltip

Steps = tuple[Step, ...]


class EditTab(QWidget):
    steps_changed = Signal(object)
    save_as_requested = Signal()
    save_recipe_requested = Signal()
    pick_tensor_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._history = UndoHistory[Steps](())
        self._results: dict[Steps, Description] = {}
        self._latest: Description | None = None
        self._advice = StepAdvice()
        self._error: WorkbenchError | None = None
        self._values: Mapping[Step, Mapping[str, str]] = {}
        self._request: Request | None = None
        self._row = -1
        self._picking = False

        self._add = IconButton("Add step", "add")
        menu = AddMenu(self)
        self._add.setMenu(menu)
        menu.chosen.connect(self._append)
        self.list = StepList()
        self.list.currentRowChanged.connect(self._select)
        self.list.switched.connect(self._switch)
        self.list.dragged.connect(self._move)
        self._remove = self._command("Remove", self._remove_step, self.list, "Del")
        self._up = self._command("Up", lambda: self._move(self._row, self._row - 1), self.list, "Ctrl+Up")
        self._down = self._command("Down", lambda: self._move(self._row, self._row + 1), self.list, "Ctrl+Down")
        self._undo = self._command("Undo", lambda: self._undo_or_redo(self._history.undo), self, "Ctrl+Z")
        self._redo = self._command(
            "Redo", lambda: self._undo_or_redo(self._history.redo), self, "Ctrl+Y", "Ctrl+Shift+Z"
        )
        self._save_as = button("Save as…", lambda: self._save(self.save_as_requested.emit))
        self._save_recipe = button("Save recipe…", lambda: self._save(self.save_recipe_requested.emit))
        self.signature = SignatureView()
        self.problem = label(role="error", wrap=True)
        self.problem.setAccessibleName("Problem")
        self.warning = label(role="warning", wrap=True)
        self.warning.setAccessibleName("Warning")
        self._propose = button("Use the proposed steps", self._use_proposed)
        self.form = StepForm(None)
        self.preview = PicturePreview()
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._lay_out()
        self._refresh(-1)

    def show_steps(self, steps: Steps, edited: Description | None, error: WorkbenchError | None) -> None:
        """While there is no `edited`, the last signature stays, greyed."""
        self._error = error
        self.signature.setEnabled(edited is not None)
        if edited is not None:
            if edited != self._latest:
                self.signature.show_signature(edited)
            self._latest = self._results[steps] = edited
            self._advice = edited.steps
        if steps == self._history.value:
            self._refresh()
        else:
            self._history.value = steps
            self._refresh(error.index if isinstance(error, StepError) else max(self._row, 0))

    def show_values(self, values: Mapping[Step, Mapping[str, str]]) -> None:
        """What the steps' blank parameters came to."""
        self._values = values
        self._refresh()

    def show_job(self, request: Request) -> None:
        """The model and the samples, for the preview of an image step."""
        self._request = request
        self._show_preview()

    def reset_history(self) -> None:
        self._history = UndoHistory(self._history.value)
        self._results.clear()
        self._latest, self._values, self._request = None, {}, None
        self.signature.show_signature(None)
        self._advice = StepAdvice()
        self._refresh(self._row)

    def use_tensor(self, name: str) -> None:
        """Fill the form that waits for a tensor; otherwise expose it, or rename it if it is an input or output."""
        model = self._latest
        if self.form.takes_inner_tensor and (self._picking or not self.form.value("on")):
            self.form.set_tensor(name)
        elif model and any(tensor.name == name for tensor in (*model.inputs, *model.outputs)):
            is_input = any(tensor.name == name for tensor in model.inputs)
            self._append(Step("pre" if is_input else "post", format_spec("rename", {"on": name})))
        else:
            self._append(Step("post", format_spec("expose", {"on": name})))
        self._picking = False

    def _command(self, text: str, run: Callable[[], object], scope: QWidget, *keys: str) -> QPushButton:
        widget = button(text, run, icon=text.lower())
        widget.setToolTip(tooltip(keys[0]))
        shortcut = QShortcut(scope)
        shortcut.setKeys([QKeySequence(key) for key in keys])
        shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        shortcut.activated.connect(widget.click)
        return widget

    def _lay_out(self) -> None:
        commands = _row(self._add, self._remove, self._up, self._down, None, self._undo, self._redo)
        left = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        left.addWidget(self.list)
        left.addWidget(self.signature)
        left.setSizes([400, 600])
        card = QFrame()
        card.setProperty("role", "card")
        card.setMinimumWidth(220)
        inside = QVBoxLayout(card)
        inside.addWidget(self._scroll, 1)
        inside.addWidget(self.preview)
        inside.setSpacing(0)
        inside.setContentsMargins(2, 2, 2, 2)
        self._scroll.setStyleSheet("QScrollArea, QScrollArea > QWidget, StepForm { background: transparent; }")
        sides = QSplitter(childrenCollapsible=False)
        sides.addWidget(left)
        sides.addWidget(card)
        sides.setSizes([480, 520])
        column = QVBoxLayout(self)
        column.addLayout(commands)
        advice = QHBoxLayout()
        advice.addWidget(self.warning, 1)
        advice.addWidget(self._propose, 0, Qt.AlignmentFlag.AlignRight)
        column.addLayout(advice)
        column.addWidget(sides, 1)
        column.addWidget(self.problem)
        column.addLayout(_row(None, self._save_recipe, self._save_as))

    def _append(self, step: Step) -> None:
        self.form.finish_typing()
        self._change((*self._history.value, step), len(self._history.value))
        self.list.setFocus()
        self.form.focus_missing_value()

    def _use_proposed(self) -> None:
        self.form.finish_typing()
        self.list.setFocus()
        self._change(with_proposed(self._history.value, steps_of(ordered=self._advice.proposed)), 0)

    def _show_advice(self) -> None:
        """While the model is read again, the last advice stays, so that the list does not jump."""
        steps, proposed = self._history.value, steps_of(ordered=self._advice.proposed)
        warnings = self._advice.warnings if self._error is None else ()
        self.warning.setText("\n".join(warnings))
        self.warning.setVisible(bool(warnings))
        self._propose.setToolTip(tooltip(", ".join(step.spec for step in proposed)))
        self._propose.setVisible(bool(proposed) and (bool(warnings) or not steps))

    def _show_preview(self) -> None:
        request = self._request
        if request and request.edits.steps != self._history.value:
            return  # the job follows in a moment
        self.preview.show_step(request, self._row)

    def _remove_step(self) -> None:
        steps = self._history.value
        self._change(steps[: self._row] + steps[self._row + 1 :], self._row)

    def _move(self, row: int, to: int) -> None:
        self.form.finish_typing()
        steps = list(self._history.value)
        steps.insert(to, steps.pop(row))
        self._change(tuple(steps), to)

    def _switch(self, row: int, enabled: bool) -> None:
        self._change(self._with(row, enabled=enabled))

    def _edit(self, spec: str, key: str) -> None:
        if self.sender() is self.form:  # a replaced form emits once more as it loses the focus
            self._change(self._with(self._row, spec=spec), merge_key=(self._row, key))

    def _browse(self) -> None:
        if path := choose_model(self, self._history.value[self._row].spec):
            self._change(self._with(self._row, spec=path), self._row)

    def _pick(self) -> None:
        self._picking = True
        self.pick_tensor_requested.emit()

    def _save(self, request: Callable[[], object]) -> None:
        self.form.finish_typing()
        request()

    def _select(self, row: int) -> None:
        self.form.finish_typing()
        self._refresh(row)

    def _with(self, row: int, **changes: object) -> Steps:
        steps = self._history.value
        return (*steps[:row], replace(steps[row], **changes), *steps[row + 1 :])

    def _change(self, steps: Steps, row: int | None = None, merge_key: object = None) -> None:
        if self._history.change(steps, merge_key):
            self._publish(row)

    def _undo_or_redo(self, move: Callable[[], bool]) -> None:
        self.form.finish_typing()
        before = self._history.value
        move()
        after = self._history.value
        self._publish(next((row for row, step in enumerate(after) if before[row : row + 1] != (step,)), self._row))

    def _publish(self, row: int | None) -> None:
        self._error = None
        self._refresh(row)
        self.steps_changed.emit(self._history.value)

    def _refresh(self, row: int | None = None) -> None:
        """With a row, that step gets a new form."""
        steps, error = self._history.value, self._error
        failing = error.index if isinstance(error, StepError) else None
        self.list.show_steps(steps, failing)
        if row is not None:
            self._open_form(min(row, len(steps) - 1))
        if model := self._results.get(steps[: max(self._row, 0)], self._latest):
            self.form.suggest(model)
        if 0 <= self._row < len(steps):
            self.form.show_values(self._values.get(steps[self._row], {}))
        place = "" if failing is None else f"Step {failing + 1}: "
        self.problem.setText(naming_controls(f"{place}{error or ''}"))
        self.problem.setVisible(error is not None)
        self._show_advice()
        self._show_preview()
        for widget, enabled in (
            (self._remove, self._row >= 0),
            (self._up, self._row > 0),
            (self._down, 0 <= self._row < len(steps) - 1),
            (self._undo, self._history.can_undo),
            (self._redo, self._history.can_redo),
            (self._save_as, error is None),
        ):
            if widget.hasFocus() and not enabled:
                self.list.setFocus()
            widget.setEnabled(enabled)

    def _open_form(self, row: int) -> None:
        self._row, self._picking = row, False
        was_blocked = self.list.blockSignals(True)
        self.list.setCurrentRow(row)
        self.list.blockSignals(was_blocked)
        old, self.form = self.form, StepForm(self._history.value[row] if row >= 0 else None)
        self.form.edited.connect(self._edit)
        self.form.pick_requested.connect(self._pick)
        self.form.browse_requested.connect(self._browse)
        focused = self.focusWidget()
        if focused and old.isAncestorOf(focused):
            self.list.setFocus()
        self._scroll.takeWidget()
        old.deleteLater()  # it may be in the middle of a signal
        self._scroll.setWidget(self.form)
        commands = (self._add, self._remove, self._up, self._down, self._undo, self._redo, self._propose)
        order = [
            *commands,
            self.list,
            *self.form.controls,
            self.preview.choose,
            self.signature,
            self._save_recipe,
            self._save_as,
        ]
        for first, second in pairwise(order):
            self.setTabOrder(first, second)


def _row(*widgets: QWidget | None) -> QHBoxLayout:
    """None is a stretch."""
    row = QHBoxLayout()
    for widget in widgets:
        if widget:
            row.addWidget(widget)
        else:
            row.addStretch()
    return row
