"""The window shows the details of the user's samples that an output's own report leaves out."""

from pathlib import Path

import pytest
from PySide6.QtGui import QAction

import workbench as api
from tests.stages.handoff.test_privacy import MARK, marked_files, marked_photos
from workbench.base.settings import home


@pytest.mark.parametrize("action", ["Remove from the list", "Clear &kept chunks and sample details"])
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
    user.wait(lambda: not list((home() / "private").glob("*")))
    assert marked_files(home()) == []
