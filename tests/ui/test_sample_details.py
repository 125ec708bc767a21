"""The window shows the details of the user's samples that an output's own report leaves out."""

from pathlib import Path

import pytest
from PySide6.QtGui import QAction

import workbench as api
from tests.stages.handoff.test_privacy import MARK, marked_files, marked_photos
from workbench.base.settings import home
from workbench.ui.cache_dialog import CacheDialog


@pytest.mark.parametrize("action", ["Remove from the list", "Cache…"])
def test_the_worst_samples_outlast_a_restart_until_the_user_removes_them(user, tmp_path, action):
    model, photos = marked_photos(tmp_path, MARK)
    folder = Path(api.compile_model(model, tmp_path / "out", target="cpu").output).parent
    api.evaluate(folder, photos)
    user.drop(folder)
    user.window.close()
    user.launch()
    workspace = user.window.workspace
    user.wait(lambda: workspace.models)
    user.settle()
    user.choose(*workspace.state.results_of(workspace.models[0]))
    assert MARK in workspace.report.evaluation.worst[0].sample
    found = next(each for each in user.window.findChildren(QAction) if each.text() == action)
    found.trigger()
    if dialog := user.window.findChild(CacheDialog):
        user.wait(dialog.clear.isEnabled)
        user.click(dialog.clear)
    user.wait(lambda: not list((home() / "private").glob("*")))
    assert marked_files(home()) == []


def test_a_limit_of_the_cache_counts_once_it_is_applied(user, sample, tmp_path):
    api.compile_model(sample, tmp_path / "out", target="cpu")
    dialog = CacheDialog(user.window)
    dialog.open()
    user.wait(dialog.limit.isEnabled)
    dialog.limit.setValue(0)
    assert (api.cache_status().bytes > 0, dialog.work.text() == "0 B") == (True, False)
    user.click(dialog.apply)
    user.wait(lambda: dialog.work.text() == "0 B")
    user.window.close()
    assert api.cache_status().limit_bytes == 0
