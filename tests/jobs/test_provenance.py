"""An output is up to date if every file that its job read is unchanged. What merely lies near the model is no input."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import workbench
from tests.models import dense
from tests.support import DECODERS

CPU = {"target": "cpu", "verify": "none", "overwrite": True}
with_links = pytest.mark.skipif(sys.platform == "win32", reason="making a link takes a privilege on Windows")


def touch(path):
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 10**9))


@pytest.fixture
def chat(tmp_path):
    return shutil.copytree(DECODERS / "llama-gqa", tmp_path / "chat")


def test_the_data_file_of_a_joined_model_is_an_input(tmp_path, out):
    source, head = dense(tmp_path / "m.onnx"), dense(tmp_path / "heads" / "head.onnx", data_file="head.data")
    assert [workbench.compile_model(source, out, post=[head], **CPU).up_to_date for _ in range(2)] == [False, True]
    touch(head.with_suffix(".data"))
    assert not workbench.compile_model(source, out, post=[head], **CPU).up_to_date


def test_a_config_that_appears_beside_the_model_is_an_input(tmp_path, out):
    source = tmp_path / "m.onnx"
    text = "g (float[1, 3, height, width] x) => (float[1, 3, height, width] y) { y = Neg(x) }"
    workbench.edit_model(workbench.parse_model(f'<ir_version: 10, opset_import: ["": 17]> {text}'), source)
    first = workbench.compile_model(source, out, **CPU)
    (tmp_path / "preprocessor_config.json").write_text('{"size": {"height": 20, "width": 30}}')
    assert first.dims != workbench.compile_model(source, out, **CPU).dims == {"height": 20, "width": 30}


@with_links
def test_a_decoder_behind_a_linked_folder_is_an_input(tmp_path, chat, out):
    (store := tmp_path / "store").mkdir()
    for path in chat.glob("model.onnx*"):
        path.rename(store / path.name)
    (chat / "weights").symlink_to(store)
    config = chat / "genai_config.json"
    config.write_text(config.read_text().replace('"model.onnx"', '"weights/model.onnx"'))
    assert [workbench.compile_model(chat, out, **CPU).up_to_date for _ in range(2)] == [False, True]
    touch(store / "model.onnx")
    assert not workbench.compile_model(chat, out, **CPU).up_to_date


@with_links
def test_a_folders_other_files_are_carried_or_named(tmp_path, chat, out):
    (tmp_path / "adapters").mkdir()
    (tmp_path / "adapters" / "style.bin").write_text("linked")
    (chat / "adapters").symlink_to(tmp_path / "adapters")
    (chat / "evaluation").mkdir()
    (chat / "evaluation" / "report.json").write_text('{"perplexity": 3}')
    (chat / "report.json").write_text('{"mine": true}')
    report = workbench.compile_model(chat, out, **CPU)
    carried, notes = {file.name for file in report.files}, " ".join(report.notes)
    assert "adapters/style.bin" in carried or "adapters" in notes
    assert "evaluation/report.json" in carried or "evaluation" in notes
    assert " report.json" in notes


def test_a_log_and_an_environment_in_the_folder_are_no_inputs(chat, out):
    (chat / ".venv").mkdir()
    for number in range(50):
        (chat / ".venv" / f"{number}.py").touch()
    with (chat / "build.log").open("w") as log:
        arguments = ["compile", ".", "-o", "../out", "--target", "cpu", "--verify", "none"]
        code = subprocess.call([sys.executable, "-m", "workbench", *arguments], cwd=chat, stdout=log, stderr=log)
    assert code == 0, (chat / "build.log").read_text()
    read = json.loads((out / "chat-cpu" / "report.json").read_text())["provenance"]["files"]
    assert str(chat / "model.onnx") in read
    assert not [name for name in read if ".venv" in name or name.endswith("build.log")]
