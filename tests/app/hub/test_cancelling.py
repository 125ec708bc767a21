"""Cancelling ends `get` while the hub is still silent: the stand-in answers only once the test is over."""

import signal
import subprocess
import sys
import threading

import pytest
from huggingface_hub import constants
from PySide6.QtCore import Qt

import workbench as api
from workbench.ui.hub_dialog import HubDialog

ID, WEIGHTS = "some/model", bytes(range(256)) * 8192
STALLS = ["listing", "HEAD", "GET", "body"]

pytestmark = pytest.mark.timeout(60)


@pytest.fixture(autouse=True)
def patient_client(hub, monkeypatch):
    hub.repositories[ID] = {"model.onnx": WEIGHTS}
    for name in ("HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT"):
        monkeypatch.setenv(name, "3600")
        monkeypatch.setattr(constants, name, 3600)


def stall(hub, where):
    hub.lists_sizes = where != "HEAD"
    hub.silent_on, hub.pause_after = (None, 2**20) if where == "body" else (where, None)


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl+C cannot be sent to one process.")
@pytest.mark.parametrize("where", STALLS)
def test_ctrl_c_ends_a_stalled_command(hub, tmp_path, where):
    stall(hub, where)
    (tmp_path / "models").mkdir()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would its child
    process = subprocess.Popen(
        [sys.executable, "-m", "workbench", "get", ID, "-o", tmp_path / "models/m"],
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        hub.stalled.wait()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    finally:
        process.kill()
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert not list((tmp_path / "models").iterdir())


@pytest.mark.parametrize("where", STALLS)
def test_a_cancelled_call_returns_and_the_next_one_is_whole(hub, tmp_path, where):
    stall(hub, where)
    cancel = threading.Event()
    threading.Thread(target=lambda: (hub.stalled.wait(), cancel.set()), daemon=True).start()
    with pytest.raises(api.Cancelled):
        api.get_model(ID, tmp_path / "m", cancel=cancel)
    assert not (tmp_path / "m").exists()
    hub.go_on.set()  # the abandoned request now gets its answer too, and must not write it
    api.get_model(ID, tmp_path / "m")
    assert (tmp_path / "m/model.onnx").read_bytes() == WEIGHTS


@pytest.fixture
def dialog(qtbot):
    qtbot.addWidget(dialog := HubDialog(None))
    dialog.show()
    return dialog


def test_cancel_in_the_dialog_ends_a_stalled_download(hub, qtbot, dialog, tmp_path):
    stall(hub, "body")
    qtbot.keyClicks(dialog.address, f"{ID}\r")
    qtbot.waitUntil(dialog.get.isEnabled, timeout=30_000)
    dialog.folder.setText(str(tmp_path / "models/m"))
    qtbot.mouseClick(dialog.get, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(hub.stalled.is_set, timeout=30_000)
    qtbot.mouseClick(dialog.cancel, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: dialog.status.text().startswith("Stopped"), timeout=30_000)
    assert not list((tmp_path / "models").iterdir())


def test_a_stalled_look_up_does_not_hold_up_the_next(hub, qtbot, dialog):
    stall(hub, "listing")
    qtbot.keyClicks(dialog.address, f"{ID}\r")
    qtbot.waitUntil(hub.stalled.is_set, timeout=30_000)
    hub.silent_on = None
    qtbot.mouseClick(dialog.look_up, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(dialog.get.isEnabled, timeout=30_000)
