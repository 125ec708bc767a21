"""Write a model in ONNX's text syntax."""

from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFileDialog, QVBoxLayout, QWidget

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, atomic_write, shown
from workbench.ui.background import Background
from workbench.ui.edit.code_editor import CodeEditor
from workbench.ui.widgets import ask, label, set_role, show_error

SUFFIX = ".onnxtxt"
EXAMPLE = """\
# name (inputs) => (outputs) <constants> { result = Operator<attributes>(arguments) }
<ir_version: 10, opset_import: ["": 21]>
classifier (float[batch_size, 3] features) => (float[batch_size, 2] scores)
<float[3, 2] weight = {0.5, -1.0, 0.25, 0.75, -0.5, 1.0}, float[2] bias = {0.1, -0.1}>
{
    product = MatMul(features, weight)
    logits = Add(product, bias)
    scores = Softmax<axis = -1>(logits)
}
"""
_TYPING_PAUSE_MS = 300


class TextModelDialog(QDialog):
    created = Signal(str)

    def __init__(self, parent: QWidget | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("New model from text")
        self.resize(800, 480)
        self.editor = CodeEditor(EXAMPLE)
        self.editor.setAccessibleName("The model in ONNX's text syntax")
        self.status = label("Checking…", "muted", wrap=True)
        self.status.setAccessibleName("Result of the check")
        buttons = QDialogButtonBox()
        buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        self.save_button = buttons.addButton("Save…", QDialogButtonBox.ButtonRole.AcceptRole)
        self.save_button.setProperty("role", "primary")
        self.save_button.setShortcut(QKeySequence(QKeySequence.StandardKey.Save))
        buttons.accepted.connect(lambda: self._check(then_save=True))
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.addWidget(self.editor, 1)
        column.addWidget(self.status)
        column.addWidget(buttons)

        self._background = Background(self)
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._pause.timeout.connect(self._check)
        self.editor.textChanged.connect(self._typed)
        self._check()

    def reject(self) -> None:
        if self.editor.toPlainText() == EXAMPLE or ask(self, "Discard this model?", "It is not saved.", "Discard"):
            self._background.forget()
            super().reject()

    def _typed(self) -> None:
        self._background.forget()
        self._pause.start()

    def _check(self, then_save: bool = False) -> None:
        self._pause.stop()
        text = self.editor.toPlainText()
        self._background.run(
            partial(_summary, text), partial(self._passed, then_save), partial(self._failed, then_save)
        )

    def _passed(self, then_save: bool, summary: str) -> None:
        self._report(summary, "good", None)
        if then_save:
            self._save()

    def _failed(self, wanted_to_save: bool, error: WorkbenchError) -> None:
        line = getattr(error, "line", None)
        self._report(str(error), "error", line)
        if wanted_to_save and line:
            self.editor.go_to(line)

    def _report(self, text: str, role: str, line: int | None) -> None:
        self.status.setText(text)
        set_role(self.status, role)
        self.editor.mark(line)

    def _save(self) -> None:
        name, _ = QFileDialog.getSaveFileName(self, "Save the model", f"model{SUFFIX}", f"ONNX text (*{SUFFIX})")
        if not name:
            return
        path = absolute(name)
        if path.suffix.lower() != SUFFIX:
            path = path.with_name(path.name + SUFFIX)
            if path.exists() and not ask(self, f"{path.name} exists already.", "", "Replace"):
                return
        try:
            with atomic_write(path) as file:
                file.write(self.editor.toPlainText().encode())
        except WorkbenchError as error:
            show_error(self, error)
            return
        self.accept()
        self.created.emit(shown(path))


def _summary(text: str) -> str:
    from workbench.graph.model.signature import input_infos, tensor_info
    from workbench.graph.model.text import parse_model

    model = parse_model(text)
    inputs, outputs = (
        ", ".join(f"{tensor.name} ({tensor.dtype}, {tensor.shape_text})" for tensor in tensors) or "nothing"
        for tensors in (input_infos(model), map(tensor_info, model.graph.outputs))
    )
    return f"Valid. Takes {inputs}; gives {outputs}."[:600]
