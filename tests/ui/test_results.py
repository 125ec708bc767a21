"""Results in the real window: kept, reopened, compared, run again and evaluated."""

import json
import os
import shutil

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QPushButton, QTreeWidget, QWidget

import workbench as api
from tests.jobs.evaluation.models import photo_model, text_model
from tests.models import dense
from tests.support import DATA, DECODERS
from tests.ui.test_window import will_save_to
from workbench.graph.steps.spec import Step
from workbench.ui import tabs


def rows(user):
    workspace = user.window.workspace
    return [user.view.models.rows[each] for each in workspace.state.results_of(workspace.current)]


@pytest.mark.emulator
def test_two_variants_come_back_after_a_restart_are_compared_and_one_runs_again(user, tmp_path, out):
    user.drop(dense(tmp_path / "m.onnx"))
    user.window.workspace.edit(steps=(Step("post", "softmax"),))
    user.compile()
    user.window.workspace.edit(dims={"batch": 4})
    user.will_answer("Keep both")
    user.compile()
    user.restart()

    workspace = user.window.workspace
    assert [(model.title, model.request.edits.dims, len(model.request.edits.steps)) for model in workspace.models] == [
        ("m", {"batch": 4}, 1)
    ]
    assert [row.text(0) for row in rows(user)] == ["batch 4", "batch 1"]
    newer, older = workspace.state.results_of(workspace.current)
    user.choose(newer, older)
    page = user.view.tabs.compare
    assert page.isVisible()
    assert [each.settings for each in page.results] == [{"batch": "4"}, {"batch": "1"}]
    assert [point.label for point in page.chart.points] == ["A", "B"]

    user.choose(older)
    user.press(user.view.tabs.result, "Edit and run again")
    user.settle()
    user.will_answer("Keep both")
    report = user.compile()
    assert (report.dims, any("softmax" in each for each in report.edits)) == ({"batch": 1}, True)
    assert sorted(os.listdir(out)) == ["m-2-snapdragon-x-elite", "m-3-snapdragon-x-elite", "m-snapdragon-x-elite"]


def test_an_output_its_report_and_a_folder_of_outputs_open_as_results(user, tmp_path):
    for batch in (1, 2):
        api.compile_model(
            dense(tmp_path / "m.onnx"), tmp_path / "done", target="cpu", name=f"b{batch}", dims={"batch": batch}
        )
    workspace = user.window.workspace
    for path, batch in ((tmp_path / "done" / "b1-cpu", 1), (tmp_path / "done" / "b2-cpu" / "report.json", 2)):
        user.drop(path)
        assert (user.view.tabs.result.isVisible(), workspace.report.dims) == (True, {"batch": batch})
    user.drop(tmp_path / "done")
    assert (user.view.tabs.compare.isVisible(), len(workspace.models), len(rows(user))) == (True, 1, 2)


def test_the_files_that_are_not_shipped_unfold_from_the_keyboard(user, tmp_path):
    user.drop(api.compile_model(dense(tmp_path / "m.onnx"), tmp_path, target="cpu", verify="none").folder)
    shipped, others = (user.view.tabs.result.findChild(QWidget, name) for name in ("files", "other-files"))
    user.wait(shipped.findChild(QTreeWidget).isVisible)
    assert not others.findChild(QTreeWidget).isVisible()
    user.qtbot.keyClick(others.findChild(QPushButton), Qt.Key.Key_Space)
    assert others.findChild(QTreeWidget).isVisible()


def test_a_chat_package_opens_as_a_result(user, tmp_path):
    user.drop(api.compile_model(DECODERS / "llama-gqa", tmp_path, target="cpu", verify="none").output)
    assert (user.window.workspace.current.title, user.view.tabs.result.isVisible()) == ("llama-gqa", True)


def test_an_output_of_the_first_release_opens_and_gives_its_job_back(user, tmp_path):
    (folder := tmp_path / "net-snapdragon-x-elite").mkdir()
    shutil.copy(DATA / "format-1" / "report.json", folder)
    user.drop(folder)
    assert "no Det operator" in user.texts(user.view.tabs.result)
    user.press(user.view.tabs.result, "Edit and run again")
    assert user.window.workspace.current.request.verification.verify == "full"


def test_a_result_that_was_moved_says_so_until_it_is_dropped_again(user, tmp_path, out):
    user.drop(dense(tmp_path / "m.onnx"))
    user.window.workspace.change(target="cpu", verify="none")
    user.compile()
    assert user.view.tabs.result.verdict.property("role") == ""  # what was not checked is never green
    (out / "m-cpu").rename(tmp_path / "moved")
    user.restart()
    user.choose(*user.window.workspace.state.results_of(user.window.workspace.current))
    assert "moved or deleted" in user.view.tabs.result.verdict.text()
    user.drop(tmp_path / "moved")
    assert (len(rows(user)), user.window.workspace.report.output) == (1, str(tmp_path / "moved" / "m_ctx.onnx"))


def test_a_folder_that_is_no_output_is_never_replaced_and_a_source_finds_its_own(user, tmp_path, out):
    (notes := out / "encoder-cpu" / "notes.txt").parent.mkdir(parents=True)
    notes.write_text("mine")
    user.drop(dense(tmp_path / "tiny" / "encoder.onnx"), dense(tmp_path / "base" / "encoder.onnx"))
    workspace = user.window.workspace
    workspace.change(target="cpu", verify="none")
    user.press(user.view.models, "Compile all")
    user.finish()
    user.choose(workspace.models[1])
    user.will_answer("Replace")
    user.compile()
    sources = [api.read_report(out / name).source for name in ("encoder-2-cpu", "encoder-3-cpu")]
    assert (notes.read_text(), sorted(sources)) == ("mine", sorted(model.path for model in workspace.models))


def test_a_recipe_holds_every_target_and_no_other_models_settings(user, tmp_path, monkeypatch):
    user.drop(DECODERS / "llama-gqa")
    user.window.workspace.change(window=16)
    user.drop(dense(tmp_path / "m.onnx"))
    menu = user.view.panel.target.also_for.menu()
    assert "Snapdragon X Elite" not in [action.text() for action in menu.actions() if action.isVisible()]
    user.pick(menu, "CPU")
    will_save_to(monkeypatch, recipe := tmp_path / "job.recipe.json")
    user.view.saver.save_recipe()
    stored = json.loads(recipe.read_text())
    assert (stored["also_for"], "window" in stored) == (["cpu"], False)


def test_an_unsaved_config_can_be_saved_on_the_way_to_a_compile(user, tmp_path):
    user.drop(folder := shutil.copytree(DECODERS / "llama-gqa", tmp_path / "chat"))
    user.window.workspace.change(target="cpu", verify="none")
    [config] = user.view.tabs.configs.values()
    config.options.requested.emit(lambda text: text.put(("search", "max_length"), 77))
    assert not user.view.panel.compile.isEnabled()
    user.press(user.view.panel, "Save the config")
    output = user.compile().output
    assert [
        json.loads((tmp_path / each / "genai_config.json").read_text())["search"]["max_length"]
        for each in (folder, output)
    ] == [77, 77]


def test_the_image_step_shows_the_values_in_effect(user, tmp_path):
    user.drop(photo_model(tmp_path)[0])
    user.view.tabs.setCurrentIndex(tabs.EDIT)
    user.window.workspace.edit(steps=(Step("pre", "image:size=16x16"),))
    user.settle()
    [mean] = [each for each in user.view.tabs.editor.form.controls if each.accessibleName() == "Mean"]
    assert (user.window.workspace.current.reading.error, mean.text()) == (None, "")
    assert "0.5" in mean.placeholderText()


def test_an_image_step_names_its_automatic_choices_and_previews_a_sample(user, tmp_path):
    model, photos = photo_model(tmp_path)
    user.drop(model)
    user.view.tabs.setCurrentIndex(tabs.EDIT)
    user.window.workspace.edit(steps=(Step("pre", "image"), Step("post", "softmax")))
    user.drop(photos)
    editor = user.view.tabs.editor
    fields = {each.accessibleName(): each for each in editor.form.controls}
    assert (fields["Scale"].placeholderText(), fields["Fit"].currentText()) == ("1/255", "Automatic: Stretch")
    user.wait(lambda: editor.preview.pictures)
    assert (editor.preview.pictures.file.name, editor.preview.pictures.after.size) == ("photo 0.png", (16, 16))
    user.qtbot.keyClick(fields["Fit"], Qt.Key.Key_L)
    user.wait(lambda: editor.preview.pictures.after.getpixel((8, 0)) == (114, 114, 114))
    editor.list.setCurrentRow(1)
    assert not editor.preview.isVisible()


def test_one_models_sizes_and_names_do_not_show_in_anothers_form(user, tmp_path):
    for model in (photo_model(tmp_path)[0], dense(tmp_path / "m.onnx")):
        user.drop(model)
        user.window.workspace.edit(steps=(Step("pre", "image"),))
    user.view.tabs.setCurrentIndex(tabs.EDIT)
    for model in user.window.workspace.models:
        user.choose(model)
    shown = [each.placeholderText() for each in user.view.tabs.editor.form.findChildren(QLineEdit)]
    assert not {"16x16", "pixel_values"} & set(shown)


@pytest.mark.parametrize(
    ("choice", "specs", "batch"),
    [("Cancel", ["sigmoid"], 4), ("Keep mine", ["sigmoid"], 1), ("Replace", ["softmax"], 1)],
)
def test_running_a_job_again_asks_before_it_replaces_steps(user, tmp_path, choice, specs, batch):
    user.drop(
        api.compile_model(dense(tmp_path / "m.onnx"), tmp_path, target="cpu", post="softmax", dims={"batch": 1}).folder
    )
    workspace = user.window.workspace
    [result], model = workspace.results, workspace.current
    user.choose(model)
    workspace.edit(steps=(Step("post", "sigmoid"),), dims={"batch": 4})
    user.choose(result)
    asked = user.will_answer(choice)
    user.press(user.view.tabs.result, "Edit and run again")
    edits = model.request.edits
    assert ([step.spec for step in edits.steps], edits.dims["batch"], len(asked)) == (specs, batch, 1)


def test_a_remedy_runs_the_results_job_and_leaves_the_models_own_steps(user, tmp_path):
    user.drop(api.compile_model(dense(tmp_path / "m.onnx"), tmp_path, target="cpu", verify="none").folder)
    workspace = user.window.workspace
    [result], model = workspace.results, workspace.current
    user.choose(model)
    workspace.edit(steps=(Step("post", "sigmoid"),))
    user.choose(result)
    user.press(user.view.tabs.result, "Compare the numbers")
    report = user.finish()
    assert (report.verification.status, "sigmoid" in str(report.edits)) == ("passed", False)
    assert model.request.edits.steps == (Step("post", "sigmoid"),)


def test_dropped_sentences_propose_a_length_are_evaluated_and_stay_text(user, tmp_path):
    model, sentences = text_model(tmp_path)
    user.drop(model)
    user.window.workspace.change(target="cpu")
    user.drop(sentences)
    zone = user.view.panel.samples
    assert zone.found.text().startswith("40 texts.")
    user.click(zone.use_length)
    user.settle()
    assert user.compile().verification.inputs == "given"
    user.press(page := user.view.tabs.result, "Evaluate…")
    user.press(page.findChild(QDialog), "Evaluate")
    found = user.finish().evaluation
    assert (found.samples, found.top1_agreement, user.window.workspace.report.dims["sequence_length"]) == (40, 1, 8)
    worst = page.findChild(QWidget, "worst").findChild(QTreeWidget).topLevelItem(0)
    assert ("<b>" in worst.text(0), "<b>" in worst.toolTip(0)) == (True, False)

    user.view.tabs.setCurrentIndex(tabs.TRY_IT)
    trial = user.view.tabs.try_it.sample
    user.qtbot.keyClicks(trial.text, "good day")
    user.qtbot.keyClick(trial.text, Qt.Key.Key_Return)
    user.wait(lambda: not trial.busy)
    assert {line.name for line in trial.result.lines} == {"sad", "glad"}
    np.testing.assert_allclose(*([line.value for line in card.lines] for card in (trial.original, trial.result)), 1e-4)


def test_photos_dropped_on_a_result_are_evaluated_and_the_worst_are_shown(user, tmp_path):
    model, photos = photo_model(tmp_path)
    user.drop(model)
    user.window.workspace.change(target="cpu")
    user.compile()
    user.drop(photos)
    assert user.finish().evaluation.samples == len(os.listdir(photos))
    table = user.view.tabs.result.findChild(QWidget, "worst").findChild(QTreeWidget)
    user.wait(lambda: not table.topLevelItem(0).icon(0).isNull())
    user.view.tabs.setCurrentIndex(tabs.TRY_IT)
    user.drop(next(photos.iterdir()))
    user.wait(lambda: len(user.view.tabs.try_it.sample.result.lines) == 5)
