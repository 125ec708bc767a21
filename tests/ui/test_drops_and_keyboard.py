"""Drops, the keyboard, and what the window shows between jobs."""

import shutil

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from tests.models import dense, slow_to_compile
from tests.support import DECODERS, write_model
from tests.ui.test_window import will_save_to
from workbench.ui import tabs

UNPROPOSED = "g (float[1, phonemes] x) => (float[1, phonemes] y) { y = Relu(x) }"


def activate(user):
    user.window.activateWindow()
    user.wait(user.window.isActiveWindow)


def tab_round(user, key):
    first, names = QApplication.focusWidget(), []
    while len(names) < 90:
        user.qtbot.keyClick(QApplication.focusWidget(), key)
        if (focused := QApplication.focusWidget()) is first:
            break
        names.append("Tabs" if focused is user.view.tabs.tabBar() else focused.accessibleName() or focused.text())
    return names


def test_a_file_dropped_on_text_is_opened_and_changes_no_text(user, tmp_path, out):
    user.drop(shutil.copytree(DECODERS / "llama-gqa", tmp_path / "chat"))
    [config] = user.view.tabs.configs.values()
    config.show_page(config.json)
    user.drop(dense(tmp_path / "a.onnx"), onto=config.json.editor)
    user.drop(dense(tmp_path / "b.onnx"), onto=(output := user.view.panel.output.controls["output"].line))
    assert [model.title for model in user.window.workspace.models] == ["chat", "a", "b"]
    assert (config.is_modified(), output.text()) == (False, str(out))


def test_tab_goes_through_the_window_as_it_is_read_also_in_panels_made_late(user, tmp_path):
    user.drop(dense(tmp_path / "m.onnx"))
    activate(user)
    user.view.tabs.setCurrentIndex(tabs.EDIT)
    user.click(user.view.panel.unfold)
    user.wait(user.view.panel.advanced.isVisible)
    user.view.panel.compile.setFocus()
    names = tab_round(user, Qt.Key.Key_Tab)
    landmarks = [
        "Models and results",
        "Tabs",
        "Add step",
        "Save as…",
        "Target",
        "Dimension batch",
        "Name",
        "Optimisation",
    ]
    assert [name for name in names if name in landmarks] == landmarks
    assert names[names.index("Target") + 1] == "Also compile for"
    assert tab_round(user, Qt.Key.Key_Backtab) == names[::-1]


def test_the_tabs_of_a_genai_folder_have_keys_that_other_models_ignore(user, tmp_path):
    for path, expected in ((DECODERS / "llama-gqa", tabs.CONFIG), (dense(tmp_path / "m.onnx"), tabs.EDIT)):
        user.drop(path)
        activate(user)
        for key in "34":
            user.qtbot.keyClick(user.window, key, Qt.KeyboardModifier.ControlModifier)
        assert user.view.tabs.currentIndex() == expected


def test_compile_waits_for_a_size_that_an_npu_needs(user, tmp_path):
    user.drop(write_model(tmp_path / "m.onnx", UNPROPOSED))
    panel, workspace = user.view.panel, user.window.workspace
    field = panel.dimensions.fields["phonemes"]
    assert (panel.compile.isEnabled(), field.accessibleDescription()) == (False, "needed")
    assert "phonemes" in panel.notices["dims"].text.text()
    workspace.change(target="cpu")
    assert (panel.compile.isEnabled(), field.accessibleDescription()) == (True, "open")
    workspace.change(target="snapdragon-x-elite")
    user.qtbot.keyClicks(field, "8")
    assert panel.compile.isEnabled()


def test_a_job_that_left_no_folder_can_save_its_report(user, tmp_path, monkeypatch):
    user.drop(source := dense(tmp_path / "m.onnx"))
    source.unlink()
    report = user.compile()
    will_save_to(monkeypatch, page := tmp_path / "failure.html")
    user.pick(user.view.tabs.result.menu, "Save the report as…")
    user.wait(lambda: "Saved" in user.window.statusBar().currentMessage())
    assert report.error.message in page.read_text(encoding="utf-8")


def test_closing_the_last_model_leaves_only_its_running_job(user, tmp_path):
    user.drop(slow_to_compile(tmp_path / "slow.onnx"))
    view = user.view
    user.click(view.panel.compile)
    view.close_current()
    assert [each.isVisible() for each in (view.tabs, view.panel, view.jobs)] == [False, False, True]
    user.drop(dense(tmp_path / "m.onnx"))
    assert [each.isVisible() for each in (view.tabs, view.panel)] == [True, True]


def test_typing_at_a_syntax_error_keeps_its_line(user, tmp_path):
    (folder := tmp_path / "chat").mkdir()
    (folder / "genai_config.json").write_text('{\n"model": {}\n"search": {}\n}')
    user.drop(folder)
    [config] = user.view.tabs.configs.values()
    user.qtbot.keyClicks(config.json.editor, " ")
    assert '"search": {} \n' in config.json.editor.toPlainText()
    config.json.commit()
    user.click(config.undo_button)
