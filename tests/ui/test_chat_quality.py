"""A chat model's precision and quality in the window."""

from PySide6.QtWidgets import QPushButton, QWidget

from tests.support import DECODERS
from workbench.records.request.request import Request
from workbench.ui.marked_text import MarkedLabel
from workbench.ui.result.evaluate_dialog import EvaluateDialog


def test_a_missed_guard_shows_the_prompts_and_both_ways_out(user):
    user.drop(DECODERS / "llama-gqa-int4")
    workspace, panel, page = user.window.workspace, user.view.panel, user.view.tabs.result
    assert panel.precision.controls["quantize"].currentText() == "As it is"
    workspace.change(quantize="w4a16", guard=0.93, window=2, context_length=12, verify="none")
    user.settle()
    assert "prompts" in panel.samples.found.text()
    assert "top-token agreement" in user.compile().error.message
    assert "The source is rounded already" in user.texts(page)
    assert any("<u>" in each.text() for each in page.findChild(QWidget, "worst").findChildren(MarkedLabel))
    assert {"Get the float export…", "Use w8a16"} <= {each.text() for each in page.findChildren(QPushButton)}


def test_a_chat_package_can_be_evaluated_without_samples(qtbot):
    qtbot.addWidget(parent := QWidget())
    dialog = EvaluateDialog(parent, Request(source=str(DECODERS / "llama-gqa")), is_chat=True)
    assert dialog.start.isEnabled()
    assert dialog.chosen()[0] is None
