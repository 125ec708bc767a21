import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLabel, QMessageBox, QWidget

import workbench as api
from tests.models import dense, slow_to_compile, with_fallback
from tests.plans.chat.folders import with_vision
from tests.processes import workers
from tests.support import DECODERS, workbench, write_model
from workbench.graph.steps.spec import Step
from workbench.ui import tabs


def names_in(signature):
    inputs = signature.topLevelItem(0)
    return [inputs.child(row).text(0) for row in range(inputs.childCount())]


def will_save_to(monkeypatch, path):
    """The system's own file dialog cannot be driven from a test."""
    monkeypatch.setattr(QFileDialog, "exec", lambda _: 1)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda _: [str(path)])


@pytest.mark.simulator
def test_it_estimates_unasked_and_remembers_when_that_is_turned_off(user, tmp_path):
    del user.window.preferences.settings.job["estimate"]  # as for a new user
    user.drop(dense(tmp_path / "net.onnx"))
    assert user.compile().estimate.layers
    assert user.view.tabs.result.findChild(QWidget, "profile").isVisible()
    user.window.preferences.set_defaults(estimate=False)
    user.restart()
    assert not user.window.preferences.defaults.estimate


def test_a_shape_that_is_too_long_for_its_column_takes_more_lines(user, tmp_path):
    shape = ", ".join(f"dimension_{number}" for number in range(12))
    graph = f"g (float[{shape}] x, float[1] scale) => (float[{shape}] y) {{ y = Mul(x, scale) }}"
    user.drop(write_model(tmp_path / "net.onnx", graph))
    signature = user.view.tabs.overview.before
    long, short = (signature.topLevelItem(0).child(row) for row in range(2))
    user.wait(lambda: signature.visualItemRect(long).height() > 1.5 * signature.visualItemRect(short).height() > 0)


def test_drop_and_compile_give_a_real_context_that_reloads(user, tmp_path, out):
    user.drop(dense(tmp_path / "é dossier" / "net.onnx"))
    assert names_in(user.view.tabs.overview.before) == ["x"]
    report = user.compile()
    assert (
        api.inspect_model(out / "net-snapdragon-x-elite" / "net_ctx.onnx").compiled.provider == "QNNExecutionProvider"
    )
    assert report.verification.status == "passed"
    page = user.view.tabs.result
    assert page.verdict.text().startswith("It all runs on the NPU.")
    assert (page.isVisible(), user.view.jobs.isVisible()) == (True, False)
    user.press(page.findChild(QWidget, "usage"), "Copy")
    assert QApplication.clipboard().text() == report.usage
    user.pick(page.menu, "Copy the command")
    assert QApplication.clipboard().text().startswith("workbench compile")


@pytest.mark.emulator
def test_a_package_for_any_pc_shows_each_vendor_and_is_exported(user, tmp_path, monkeypatch):
    user.drop(dense(tmp_path / "net.onnx"))
    user.window.workspace.change(target="any-npu", verify="load")
    assert len(user.compile().members) == 6
    page = user.view.tabs.result
    assert page.findChild(QWidget, "members").isVisibleTo(page)
    will_save_to(monkeypatch, tmp_path / "net.zip")
    user.pick(page.export_menu, "The files to ship, as a zip…")
    user.wait(lambda: "Exported" in user.window.statusBar().currentMessage())
    assert "manifest.json" in zipfile.ZipFile(tmp_path / "net.zip").namelist()


def test_a_proposal_is_marked_until_the_user_types_a_value(user, tmp_path):
    user.drop(dense(tmp_path / "m.onnx"))
    field = user.view.panel.dimensions.fields["batch"]
    assert (field.text(), field.accessibleDescription()) == ("1", "proposed")
    user.click(field)
    user.qtbot.keyClicks(field, "12")
    user.settle()
    assert (field.text(), field.accessibleDescription()) == ("12", "")
    assert user.view.tabs.overview.after.topLevelItem(0).child(0).text(2) == "12 × 64"
    assert user.compile().dims == {"batch": 12}


def test_sizes_typed_with_a_comma_give_a_model_each(user, tmp_path):
    user.drop(dense(tmp_path / "m.onnx"))
    user.qtbot.keyClicks(field := user.view.panel.dimensions.fields["batch"], "2,4")
    user.settle()
    assert field.text() == "2,4"
    assert sum(file.name.endswith("_ctx.onnx") for file in user.compile().files) == 2


def test_the_cache_toggle_shows_both_signatures_and_can_be_undone(user, tmp_path):
    user.drop(DECODERS / "llama-concat" / "model.onnx")
    panel, overview = user.view.panel, user.view.tabs.overview
    user.click(panel.exclude_cache)
    user.settle()
    assert "KV cache (4)" in names_in(overview.before)
    assert names_in(overview.after) == ["input_ids", "attention_mask", "position_ids"]
    assert "per token" in overview.message.text()
    assert list(panel.dimensions.fields) == ["batch_size", "sequence_length"]
    user.click(panel.exclude_cache)
    user.settle()
    assert not overview.after.isVisible()
    assert "past_sequence_length" in panel.dimensions.fields

    user.drop(dense(tmp_path / "m.onnx"))
    assert not panel.exclude_cache.isEnabled()
    assert "no KV cache" in panel.cache_note.text()


def test_an_existing_output_is_replaced_or_kept_as_the_user_says(user, tmp_path, out):
    user.drop(dense(tmp_path / "m.onnx"))
    user.window.workspace.change(target="cpu", verify="none")
    user.compile()
    (marker := out / "m-cpu" / "marker").touch()
    for choice, folders in (("Cancel", ["m-cpu"]), ("Keep both", ["m-2-cpu", "m-cpu"])):
        asked = user.will_answer(choice)
        user.compile()
        assert "m-cpu exists" in asked[0]
        assert (sorted(os.listdir(out)), marker.exists()) == (folders, True)
    user.window.workspace.edit(dims={"batch": 2})
    user.will_answer("Replace")
    assert user.compile().dims == {"batch": 2} == json.loads((out / "m-cpu" / "report.json").read_text())["dims"]
    assert marker.exists()


def test_several_files_and_bad_ones_open_together_and_all_compile(user, tmp_path, out):
    dense(tmp_path / "models" / "a.onnx")
    (tmp_path / "models" / "b.onnx").write_bytes(b"GGUF")
    user.drop(tmp_path / "models", dense(tmp_path / "c.onnx"), tmp_path / "<b>absent.onnx")
    box = user.window.findChild(QMessageBox)
    assert ("<b>absent.onnx" in box.text(), box.textFormat()) == (True, Qt.TextFormat.PlainText)
    box.accept()
    workspace = user.window.workspace
    workspace.change(target="cpu", verify="none")
    workspace.select(workspace.models[1])
    user.settle()
    assert "GGUF" in user.view.tabs.overview.message.text()
    assert not user.view.panel.compile.isEnabled()
    user.press(user.view.models, "Compile all")
    user.finish()
    assert [workspace.state.results_of(model)[0].tone for model in workspace.models] == ["", "error", ""]
    assert sorted(os.listdir(out)) == ["a-cpu", "c-cpu"]
    user.choose(*workspace.state.results_of(workspace.models[0]))
    assert workspace.report.source == workspace.models[0].path


def test_cancel_and_close_leave_no_output_and_no_process(user, tmp_path, out):
    def start():
        user.click(user.view.panel.compile)
        user.wait(lambda: list(out.glob(".staging-*/output/*.onnx")))
        return workers()

    user.drop(slow_to_compile(tmp_path / "slow.onnx"))
    start()
    [line] = user.view.jobs.lines.values()
    user.wait(lambda: "of memory" in line.costs.text())
    user.click(line.cancel)
    assert (user.finish(), user.window.statusBar().currentMessage()) == (None, "Cancelled. Nothing was written.")
    assert start()
    assert not user.window.statusBar().currentMessage()
    user.will_answer("Cancel")
    assert not user.window.close()
    asked = user.will_answer("Stop and close")
    assert user.window.close()
    assert "still running" in asked[0]
    assert (os.listdir(out), workers()) == ([], [])


def test_settings_and_recent_files_are_remembered(user, tmp_path):
    user.drop(source := dense(tmp_path / "m.onnx"))
    panel = user.view.panel
    user.qtbot.keyClick(panel.target.controls["target"], Qt.Key.Key_Down)
    user.click(panel.unfold)
    user.click(panel.advanced.controls["embed"])
    user.window.close()
    user.launch()
    assert user.window.preferences.settings.recent == [str(source)]
    user.drop(source)
    request = user.window.workspace.current.request
    assert (request.target, request.compiler.embed) == ("snapdragon-x2-elite", True)


def test_a_recipe_saved_in_the_window_gives_the_same_report_on_the_command_line(user, tmp_path, monkeypatch):
    user.drop(dense(tmp_path / "m.onnx"))
    steps = (Step("post", "softmax"), Step("post", "argmax", enabled=False))
    user.window.workspace.edit(dims={"batch": 2}, steps=steps)
    user.window.workspace.change(verify="none", options={"vtcm_mb": "4"})
    user.settle()
    will_save_to(monkeypatch, recipe := tmp_path / "job.recipe.json")
    user.view.saver.save_recipe()
    ours = json.loads(user.compile().to_json())
    theirs = json.loads(workbench("compile", recipe, "--overwrite", "--force", "--json").stdout)
    for report in (ours, theirs):
        report["files"] = len(report["files"])  # the compiler's own bytes differ from run to run
        del report["created"]
    assert theirs == ours
    user.drop(recipe)
    assert user.window.workspace.current.request.edits.steps == steps


def test_save_as_writes_the_edited_model(user, tmp_path, monkeypatch):
    user.drop(dense(tmp_path / "m.onnx"))
    user.window.workspace.edit(steps=(Step("post", "topk:k=3"),))
    will_save_to(monkeypatch, tmp_path / "edited.onnx")
    user.view.tabs.setCurrentIndex(tabs.EDIT)
    user.view.tabs.editor.save_as_requested.emit()
    user.wait(lambda: "Saved" in user.window.statusBar().currentMessage())
    assert [output.name for output in api.inspect_model(tmp_path / "edited.onnx").outputs] == ["values", "indices"]


@pytest.mark.emulator
def test_a_genai_folder_unfolds_opens_its_config_and_compiles_to_a_package(user, tmp_path, out):
    user.drop(shutil.copytree(DECODERS / "llama-gqa", tmp_path / "chat") / "genai_config.json")
    assert [part.title for part in user.window.workspace.current.parts] == ["decoder"]
    assert user.view.tabs.currentIndex() == tabs.CONFIG
    assert user.view.panel.package.isVisible()
    assert user.compile().error is None
    assert "twin's outputs compared in the emulator" in user.texts(user.view.tabs.result)
    assert "the folder itself was not loaded" in user.texts(user.view.tabs.result)
    assert (out / "chat-snapdragon-x-elite" / "genai_config.json").exists()
    user.view.tabs.setCurrentIndex(tabs.TRY_IT)
    assert user.view.tabs.try_it.chat.isVisible()


def test_a_models_text_stays_text_and_every_control_has_a_name(user, tmp_path):
    user.drop(with_fallback(tmp_path / "a&b.onnx", name="<img src=x>"))
    user.window.workspace.change(verify="none")
    user.compile()
    page = user.view.tabs.result
    assert {each.textFormat() for each in page.findChildren(QLabel)} == {Qt.TextFormat.PlainText}
    assert all(
        QAccessible.queryAccessibleInterface(each).text(QAccessible.Text.Name)
        for each in page.findChildren(QAbstractButton)
    )
    user.choose(user.window.workspace.current)
    user.click(user.view.panel.unfold)
    assert {each.textFormat() for each in user.view.tabs.overview.findChildren(QLabel)} == {Qt.TextFormat.PlainText}
    controls = [
        widget
        for widget in user.window.findChildren(QWidget)
        if widget.isVisible() and widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy()
    ]
    unnamed = [each for each in controls if not QAccessible.queryAccessibleInterface(each).text(QAccessible.Text.Name)]
    assert (len(controls) > 20, unnamed) == (True, [])


def test_the_sample_opens_from_the_empty_window(user):
    user.press(user.window.welcome, "Try a sample")
    user.wait(lambda: user.window.workspace.current and user.window.workspace.current.reading.original)
    assert names_in(user.view.tabs.overview.before) == ["pixels"]
    user.view.close_current()
    assert user.window.welcome.isVisible()


def test_the_window_shows_before_onnx_or_chromium_is_loaded():
    code = "from workbench.ui.app import *; app = create_application(); MainWindow().show(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "workbench.ui.welcome" in loaded
    assert not {"numpy", "onnx", "PySide6.QtWebEngineCore"} & set(loaded)


def test_a_chosen_part_gets_its_dimensions_from_the_panel(user, tmp_path):
    user.drop(with_vision(tmp_path / "seeing"))
    user.window.workspace.change(parts={"vision": "snapdragon-x-elite"}, verify="none")
    user.settle()
    user.qtbot.keyClicks(user.view.panel.dimensions.fields["patches"], "4")
    user.settle()
    report = user.compile()
    assert (report.error, report.dims) == (None, {"patches": 4})


def test_an_output_that_is_still_being_made_is_not_said_to_exist(user, tmp_path, out):
    user.drop(dense(tmp_path / "m.onnx"))
    user.window.workspace.change(target="cpu", verify="none")
    user.settle()
    user.view.compile_current()
    asked = user.will_answer("Keep both")
    user.view.compile_current()
    user.finish()
    assert asked[0].startswith("An unfinished job will write m-cpu.")
    assert sorted(os.listdir(out)) == ["m-2-cpu", "m-cpu"]
