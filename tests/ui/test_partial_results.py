"""A partly checked result says so in the list, and its page offers what would complete the check."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from tests.stages.verify.compiled import assert_partial, assert_right
from tests.stages.verify.test_blocks import stack
from tests.support import write_model
from workbench.stages.verify import durations

pytestmark = pytest.mark.emulator


def test_the_button_checks_the_whole_output(user, tmp_path, monkeypatch):
    monkeypatch.setattr(durations, "MOST_SECONDS", 0.008)
    user.drop(stack(tmp_path / "m.onnx", 0.5))
    assert_partial(user.compile(), "The whole output was not run")
    user.press(user.view.tabs.result, "Check the whole output")
    assert_right(user.finish())
    assert "partly checked" not in user.texts(user.view.tabs.result).lower()


def test_the_button_for_samples_leads_to_a_checked_result(user, tmp_path, monkeypatch):
    text = "g (float[1, 3, 8, 8] x) => (float[1, 4, 6, 6] y) { y = Conv(x, w) }"
    user.drop(write_model(tmp_path / "m.onnx", text, w=np.full((4, 3, 3, 3), 300, np.float32)))
    assert_partial(user.compile(), "0 to 255")
    [result] = user.window.workspace.results
    assert result.summary.startswith("Partly checked")

    samples = tmp_path / "samples.npz"
    np.savez(samples, x=np.random.default_rng(0).random((4, 3, 8, 8), np.float32))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(samples), ""))
    user.press(user.view.tabs.result, "Give samples…")
    menu = user.view.panel.samples.choose.menu()
    user.wait(menu.isVisible)
    user.qtbot.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(menu.actions()[0]).center())
    user.settle()
    user.will_answer("Keep both")
    report = user.compile()
    assert_right(report)
    assert report.verification.inputs == "given"
