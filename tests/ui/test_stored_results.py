"""Results whose source has changed, whose target is unknown, or that cannot be read any more."""

import json
from pathlib import Path

from PySide6.QtCore import Qt

from tests.models import dense
from tests.permissions import denied, needs_permissions
from tests.plans.chat.folders import with_vision
from tests.support import DATA
from workbench import compile_model
from workbench.ui.tabs import GRAPH

CHANGED = "The source has changed"


def row_of(user):
    """The summary and the tone of the one result."""
    workspace = user.window.workspace
    [result] = workspace.state.results_of(workspace.models[0])
    row = user.view.models.rows[result]
    return row.data(0, Qt.ItemDataRole.AccessibleDescriptionRole), row.data(0, Qt.ItemDataRole.UserRole)


def visit_every_tab(user):
    for index in range(user.view.tabs.count()):
        user.view.tabs.show_tab(index)
        user.settle()


def test_a_result_is_not_green_while_its_source_has_other_weights(user, tmp_path):
    source = dense(tmp_path / "m.onnx")
    original = source.read_bytes()
    user.drop(Path(compile_model(source, tmp_path, target="cpu").output).parent)
    assert row_of(user)[1] == "good"
    dense(source)
    user.wait(lambda: CHANGED in user.view.tabs.result.verdict.text())
    assert (CHANGED in row_of(user)[0], row_of(user)[1]) == (True, "warning")

    source.write_bytes(original)
    user.restart()
    user.wait(lambda: row_of(user)[1] == "good")
    dense(source)
    user.restart()
    user.wait(lambda: row_of(user) == (CHANGED, "warning"))


def test_a_result_for_an_unknown_target_opens_in_every_tab_and_comes_back(user, tmp_path):
    folder = Path(compile_model(with_vision(tmp_path / "two"), tmp_path, target="cpu", verify="none").output)
    stored = json.loads((folder / "report.json").read_text("utf-8"))
    stored["target"] = "acme-npu"
    stored["request"] |= {"target": "acme-npu", "parts": {"decoder": "acme-npu"}}
    (folder / "report.json").write_text(json.dumps(stored))
    user.drop(folder)
    assert "for acme-npu" in user.texts(user.view.tabs.result)
    visit_every_tab(user)
    user.restart()
    visit_every_tab(user)
    assert user.window.workspace.current.request.package.parts == {}


def test_a_pipelines_result_offers_its_compiled_graphs(user, tmp_path):
    report = compile_model(DATA / "encoder-decoders" / "t5", tmp_path, target="cpu", pipeline=True, verify="none")
    user.drop(report.output)
    user.view.tabs.show_tab(GRAPH)
    box = user.view.tabs.graph.view_box
    assert sum(box.itemText(index).startswith("Compiled") for index in range(box.count())) == 2


@needs_permissions
def test_the_window_comes_back_after_the_permission_to_a_folder_is_lost(user, tmp_path):
    locked = tmp_path / "locked"
    report = compile_model(dense(locked / "a.onnx"), locked, target="cpu")
    user.drop(Path(report.output).parent)
    user.drop(with_vision(locked / "b"), dense(tmp_path / "c.onnx"))
    with denied(locked):
        user.restart()
        workspace = user.window.workspace
        assert sorted(model.title for model in workspace.models) == ["a", "b", "c"]
        for model in workspace.models:
            user.choose(model)
            visit_every_tab(user)
        user.choose(*workspace.state.results_of(workspace.state.model_at(str(locked / "a.onnx"))))
        assert "Permission denied" in user.view.tabs.result.verdict.text()
