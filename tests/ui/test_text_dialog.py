import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog

from workbench.api import inspect_model
from workbench.ui.edit.text_model import TextModelDialog


@pytest.fixture
def dialog(qtbot):
    dialog = TextModelDialog(None)
    qtbot.addWidget(dialog, before_close_func=lambda dialog: dialog.accept())
    dialog.show()
    qtbot.waitUntil(lambda: "Valid" in dialog.status.text(), timeout=60_000)
    return dialog


def type_over(qtbot, dialog, old, new):
    dialog.editor.go_to(1)
    assert dialog.editor.find(old)
    qtbot.keyClicks(dialog.editor, new)


def test_a_mistake_is_marked_on_its_line_until_it_is_mended(qtbot, dialog):
    type_over(qtbot, dialog, "Add", "Plus")
    qtbot.waitUntil(lambda: dialog.editor.marked_line == 7)
    assert "no operator Plus" in dialog.status.text()
    dialog.editor.go_to(1)
    qtbot.mouseClick(dialog.save_button, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: dialog.editor.textCursor().blockNumber() == 6)
    type_over(qtbot, dialog, "Plus", "Sub")
    qtbot.waitUntil(lambda: dialog.editor.marked_line is None)
    assert "gives scores (float32, batch_size × 2)" in dialog.status.text()


def test_what_is_saved_opens_as_a_model(qtbot, dialog, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "né v1.2"), ""))
    type_over(qtbot, dialog, "Add", "Mul")
    with qtbot.waitSignal(dialog.created) as created:
        qtbot.mouseClick(dialog.save_button, Qt.MouseButton.LeftButton)
    assert created.args == [str(tmp_path / "né v1.2.onnxtxt")]
    assert "Mul" in inspect_model(created.args[0]).operators
    assert not dialog.isVisible()


@pytest.mark.parametrize(("answer", "stays"), [("Cancel", True), ("Discard", False)])
def test_escape_asks_before_it_discards_typing(qtbot, dialog, answer, stays):
    def choose():
        next(each for each in QApplication.activeModalWidget().buttons() if answer in each.text()).click()

    type_over(qtbot, dialog, "Add", "Mul")
    QTimer.singleShot(0, choose)
    qtbot.keyClick(dialog.editor, Qt.Key.Key_Escape)
    assert dialog.isVisible() == stays
