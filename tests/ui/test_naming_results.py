"""The list of models: what its results are called, and where a folder's parts stand."""

import shutil
from pathlib import Path

from PySide6.QtCore import Qt

from tests.models import dense
from tests.support import DECODERS
from workbench import compile_model


def titles(user):
    workspace = user.window.workspace
    return [user.view.models.rows[each].text(0) for each in workspace.state.results_of(workspace.current)]


def test_a_result_keeps_its_name_through_a_restart_and_a_move(user, tmp_path):
    source = dense(tmp_path / "m.onnx")
    for batch in (1, 2):
        report = compile_model(source, tmp_path, target="cpu", verify="none", name=f"b{batch}", dims={"batch": batch})
        user.drop(report.folder)
    user.will_type("<b>For the demo")
    user.view.models.tree.setFocus()
    user.wait(user.view.models.tree.hasFocus)
    user.qtbot.keyClick(user.view.models.tree, Qt.Key.Key_F2)
    assert titles(user) == ["<b>For the demo", "batch 1"]
    assert "<b>For the demo" in user.texts(user.view.tabs.result)

    moved = Path(report.folder).rename(tmp_path / "moved")
    user.restart()
    for _ in range(2):
        user.drop(moved)
        assert titles(user) == ["<b>For the demo", "batch 1"]
    user.press(user.view.models, "Compare results")
    user.settle()
    assert [each.title for each in user.view.tabs.compare.results] == ["<b>For the demo", "batch 1"]

    user.press(user.view.tabs.compare, "Open")
    user.settle()
    user.will_type("\b")
    user.pick(user.view.tabs.result.menu, "Rename…")
    assert titles(user) == ["batch 2", "batch 1"]


def test_a_folders_parts_stand_apart_from_its_results(user, tmp_path):
    folder = shutil.copytree(DECODERS / "llama-gqa", tmp_path / "chat")
    user.drop(compile_model(folder, tmp_path, target="cpu", verify="none").output)
    workspace, rows = user.window.workspace, user.view.models.rows
    [result], [part] = workspace.results, workspace.current.parts
    assert (rows[result].parent().text(0), rows[part].parent().text(0)) == ("chat", "Parts")
    user.choose(part)
    assert workspace.current is part
