"""Try it, on a result whose source is gone."""

import shutil
from pathlib import Path

import workbench as api
from tests.jobs.evaluation.models import text_model
from tests.plans.chat.folders import copy_of
from workbench.ui.tabs import TRY_IT


def open_try_it(user, folder):
    user.drop(folder)
    user.view.tabs.setCurrentIndex(TRY_IT)
    user.settle()
    return user.view.tabs.try_it


def test_a_sentence_gets_the_results_answer_alone(user, tmp_path):
    model, _ = text_model(tmp_path)
    report = api.compile_model(model, tmp_path / "theirs", target="cpu", dims={"sequence_length": 8}, verify="none")
    shutil.rmtree(model.parent)
    view = open_try_it(user, Path(report.output).parent).sample
    user.qtbot.keyClicks(view.text, "very good\r")
    user.wait(lambda: not view.busy)
    assert (view.original.isVisible(), {line.name for line in view.result.lines}) == (False, {"sad", "glad"})
    assert "The result is shown alone" in view.status.text()


def test_a_chat_package_answers_alone(user, tmp_path):
    source = copy_of("llama-gqa", tmp_path / "chat")
    report = api.compile_model(source, tmp_path / "theirs", target="cpu", verify="none")
    shutil.rmtree(source)
    chat = open_try_it(user, report.output).chat
    assert (chat.folder.count(), chat.system.isVisible(), chat.recording.isVisible()) == (1, True, False)
    assert "answers alone" in chat.note.text()
    user.qtbot.keyClicks(chat.prompt, "Hello\r")
    user.wait(lambda: "tokens/s" in chat.compiled.status.text())
