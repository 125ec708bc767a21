"""Ask which samples to evaluate a result on, and how."""

from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from workbench.records.request.evaluation import EvaluationOptions
from workbench.records.request.option import options_of
from workbench.records.request.request import OPTIONS, Request
from workbench.records.request.samples import SampleSettings
from workbench.ui.compile_panel.form import OptionForm
from workbench.ui.compile_panel.samples import SamplesField
from workbench.ui.widgets import label

_METHOD = "The original and this result answer each sample, and the answers are compared."
_CHAT_METHOD = "The original replies to each prompt, and this result's next tokens are compared with its own."


class EvaluateDialog(QDialog):
    def __init__(self, parent: QWidget, request: Request, *, is_chat: bool = False) -> None:
        super().__init__(parent)
        self._is_chat = is_chat
        self.setWindowTitle("Evaluate on your samples")
        self.setMinimumWidth(460)
        reading = [option for option in OPTIONS.values() if option.group == "data" and option.form == "advanced"]
        own = list(options_of(EvaluationOptions))
        if is_chat:
            reading = [OPTIONS["columns"]]
            own = [each for each in own if each.name != "time_limit"]
            original = request.package.reference or "The source"
            own = [replace(each, metavar="DIR", unset=original) if each.is_path else each for each in own]
        self._values: dict[str, Any] = {each.name: request.get(each.name) for each in (OPTIONS["samples"], *reading)}
        self._values |= {each.name: each.default for each in own}
        self.samples, self.form = SamplesField(), OptionForm()
        for option in (*own, *reading):
            self.form.add_option(option)
        self.form.show_values(self._values.get)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.start = buttons.addButton("Evaluate", QDialogButtonBox.ButtonRole.AcceptRole)
        self.start.setProperty("role", "primary")
        self.start.setDefault(True)
        column = QVBoxLayout(self)
        column.addWidget(label(_CHAT_METHOD if is_chat else _METHOD, "muted", wrap=True))
        for widget in (self.samples, self.form, buttons):
            column.addWidget(widget)

        self.samples.changed.connect(self._take)
        self.form.changed.connect(self._take)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self._take({})

    def chosen(self) -> tuple[str | None, dict[str, Any]]:
        options = dict(self._values)
        return options.pop("samples"), options

    def _take(self, values: dict[str, Any]) -> None:
        self._values |= values
        self.samples.show_samples(SampleSettings(samples=self._values["samples"]), None, is_chat=self._is_chat)
        self.start.setEnabled(self._is_chat or bool(self._values["samples"]))
