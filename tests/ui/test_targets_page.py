import sys

import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from workbench.targets.choice import Setup, remembered
from workbench.targets.registry import TARGETS
from workbench.ui import targets_page
from workbench.ui.targets_page import TargetsDialog

PATIENCE_MS = 120_000


@pytest.fixture
def dialog(qtbot):
    qtbot.addWidget(dialog := TargetsDialog())
    dialog.show()
    return dialog


def settle(qtbot, dialog):
    qtbot.waitUntil(lambda: not dialog.busy, timeout=PATIENCE_MS)


def test_a_target_is_explained_tested_and_set_up(qtbot, dialog, monkeypatch):
    settle(qtbot, dialog)
    details = dialog.details
    assert dialog.list.topLevelItem(0).text(1).startswith("Ready")
    details.test.click()
    settle(qtbot, dialog)
    assert "on the NPU, in 1 partition" in details.outcome.text()

    for _ in range(list(TARGETS).index("amd-npu")):
        qtbot.keyClick(dialog.list, Qt.Key.Key_Down)
    assert "Ryzen AI Software" in details.advice.text()
    assert not (details.test.isEnabled() or details.outcome.isVisible() or details.forget.isVisible())

    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_, **__: (sys.executable, ""))
    with qtbot.waitSignal(dialog.changed, timeout=PATIENCE_MS):
        details.python.click()
    settle(qtbot, dialog)
    assert remembered("amd-npu") == Setup(sys.executable)
    with qtbot.waitSignal(dialog.changed, timeout=PATIENCE_MS):
        details.forget.click()
    assert remembered("amd-npu") == Setup()


def test_closing_ends_the_workers_and_starts_no_more(qtbot, monkeypatch):
    outcomes = []

    def listing(cancel, real=targets_page.list_targets):
        try:
            return real(cancel=cancel)
        except Exception as error:
            outcomes.append(type(error).__name__)
            raise

    monkeypatch.setattr(targets_page, "list_targets", listing)
    before = set(psutil.Process().children())
    qtbot.addWidget(dialog := TargetsDialog())
    dialog.show()
    qtbot.waitUntil(lambda: bool(set(psutil.Process().children()) - before), timeout=PATIENCE_MS)
    qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    settle(qtbot, dialog)
    assert outcomes == ["Cancelled"]
    assert set(psutil.Process().children()) <= before


def test_the_list_shows_each_state_whole(qtbot, dialog):
    settle(qtbot, dialog)
    rows = dialog.list
    assert rows.columnWidth(0) + rows.sizeHintForColumn(1) <= rows.viewport().width()
    assert not rows.horizontalScrollBar().isVisible()
