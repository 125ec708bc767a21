"""`workbench get` against a stand-in for the hub."""

import json
import shutil
import threading

import pytest
from PySide6.QtCore import Qt

import workbench as api
from tests.app.hub.stand_in import COMMIT, TOKEN
from tests.support import workbench
from workbench.app.hub.address import Address, parse_address
from workbench.ui.hub_dialog import HubDialog

ID, WEIGHTS = "some/model", bytes(range(256)) * 8192
FILES = {"onnx/model.onnx": WEIGHTS, "onnx/model_int8.onnx": b"small", "tokenizer.json": b"{}", "run.py": b"raise"}


@pytest.fixture(autouse=True)
def repository(hub):
    hub.repositories[ID] = dict(FILES)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_float_model_comes_with_its_tokenizer_and_revision_and_no_code(tmp_path):
    result = workbench("get", f"https://huggingface.co/{ID}", "-o", folder := tmp_path / "my é model")
    assert result.returncode == 0, result.stderr
    assert names(folder) == ["hub-source.json", "model.onnx", "tokenizer.json"]
    assert (folder / "model.onnx").read_bytes() == WEIGHTS
    assert json.loads((folder / "hub-source.json").read_text())["revision"] == COMMIT


@pytest.mark.parametrize("lists_sizes", [True, False])
def test_without_a_folder_the_models_are_listed_with_their_sizes(hub, lists_sizes):
    hub.lists_sizes = lists_sizes
    lines = [" ".join(line.split()) for line in workbench("get", ID).stdout.splitlines()]
    assert lines[1:3] == ["--file onnx/model.onnx 2.0 MiB ONNX file", "--file onnx/model_int8.onnx 7 B ONNX file"]
    assert not hub.downloads


def test_a_cancelled_download_leaves_nothing_and_continues(hub, tmp_path):
    cancel = threading.Event()
    with pytest.raises(api.Cancelled):
        api.get_model(ID, tmp_path / "m", cancel=cancel, on_progress=lambda _, done, __: done > 2**19 and cancel.set())
    assert not (tmp_path / "m").exists()
    path = api.get_model(ID, tmp_path / "m")
    assert hub.downloads[-1][1] > 2**18
    assert (tmp_path / "m/model.onnx").read_bytes() == WEIGHTS
    assert path == str(tmp_path / "m/model.onnx")


def test_a_file_of_the_users_is_never_replaced(tmp_path):
    (tmp_path / "model.onnx").write_text("mine")
    with pytest.raises(api.WorkbenchError, match="exists already"):
        api.get_model(ID, tmp_path)
    assert (tmp_path / "model.onnx").read_text() == "mine"


def test_each_fault_has_its_own_message(hub, tmp_path, monkeypatch):
    def fails(words, model=ID):
        with pytest.raises(api.WorkbenchError, match=words):
            api.get_model(model, tmp_path / "m")
        assert not (tmp_path / "m").exists()

    fails("has no model called", "some/other")
    hub.gated.add(ID)
    fails("is gated")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.damaged = "onnx/model.onnx"
    fails("arrived damaged")
    hub.damaged, hub.cut_after = None, 1000
    fails("Cannot reach")
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    fails("disk is too full")
    hub.shutdown()
    hub.server_close()
    fails("Cannot reach")


def test_an_export_states_its_size_and_waits_for_consent(hub, tmp_path):
    config = json.dumps({"architectures": ["BertForSequenceClassification"]}).encode()
    hub.repositories[ID] = {"config.json": config, "model.safetensors": WEIGHTS}
    result = workbench("get", ID, "-o", tmp_path / "m")
    assert result.returncode == 1
    assert all(words in result.stderr for words in ("text-classification", "GiB", "--yes"))
    assert not hub.downloads


def test_an_id_given_to_compile_names_the_command_and_asks_nobody(hub, tmp_path):
    result = workbench("compile", ID, "-o", tmp_path)
    assert (result.returncode, hub.downloads) == (1, [])
    assert f"workbench get {ID}" in result.stderr


def test_the_address_of_a_file_names_it():
    assert parse_address(f"hf.co/{ID}/blob/v2/onnx/a%20b.onnx?x=1") == Address(ID, "v2", "onnx/a b.onnx")


def test_the_dialog_gets_the_chosen_file(qtbot, tmp_path):
    qtbot.addWidget(dialog := HubDialog(None))
    dialog.show()
    qtbot.keyClicks(dialog.address, f"{ID}\r")
    qtbot.waitUntil(dialog.get.isEnabled, timeout=30_000)
    qtbot.keyClick(dialog.choices, Qt.Key.Key_Down)
    dialog.folder.setText(str(tmp_path / "m"))
    with qtbot.waitSignal(dialog.got, timeout=30_000) as got:
        qtbot.mouseClick(dialog.get, Qt.MouseButton.LeftButton)
    assert got.args == [str(tmp_path / "m/model_int8.onnx")]
