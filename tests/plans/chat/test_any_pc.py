"""A GenAI folder for each chip and the CPU, and the loader that picks."""

import shutil
import subprocess
import sys

import pytest

import workbench as api
from tests.support import DECODERS, workbench
from workbench.records.report.verification import is_checked

CHAT = DECODERS / "llama-gqa"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    options = {"window": 8, "share_weights": False, "verify": "load"}
    return api.compile_model(CHAT, tmp_path_factory.mktemp("any"), target="any-npu", **options)


@pytest.fixture
def moved(report, tmp_path):
    return shutil.copytree(report.folder, tmp_path / "moved é")


def run_sample(folder):
    command = [sys.executable, folder / "usage" / "run.py", "--max-tokens", "3"]
    done = subprocess.run(command, input="", capture_output=True, encoding="utf-8", timeout=200, check=False)
    assert done.returncode == 0, done.stderr
    return done


def test_the_report_names_each_member(report):
    held = [(each.target, each.compiled) for each in report.members if not each.left_out]
    chips = [("snapdragon-x-elite", "ahead"), ("snapdragon-x2-elite", "ahead")]
    assert held == [*chips, ("intel-npu", "on_device"), ("cpu", "on_device")]
    assert [each.target for each in report.members if each.left_out] == ["amd-npu", "nvidia-rtx"]
    assert (report.generates_text, is_checked(report)) == (True, False)


def test_the_sample_takes_the_emulator_and_then_the_cpu(moved):
    assert "Provider: QNNExecutionProvider" in run_sample(moved).stdout
    (moved / "snapdragon-x-elite" / "token_ctx.onnx").write_bytes(b"damaged")
    done = run_sample(moved)
    assert done.stdout.splitlines()[-2:] == ["Provider: CPUExecutionProvider", api.ask(CHAT, "Hello", max_tokens=3)]
    assert all(f"{name}:" in done.stderr for name in ("intel-npu", "snapdragon-x-elite"))


def test_evaluate_takes_the_folder_that_runs_here(moved):
    shutil.rmtree(moved / "snapdragon-x-elite")
    shutil.rmtree(moved / "snapdragon-x2-elite")
    found = api.evaluate(moved, limit=1)
    assert (found.variant, found.simulated, found.agreement) == ("cpu", 0, 1)


def test_an_export_answers_from_the_first_folder_that_loads(moved, tmp_path):
    shipped = tmp_path / "shipped"
    assert workbench("export", moved, "-o", shipped).returncode == 0
    assert not [*shipped.rglob("usage"), *shipped.rglob("README.md")]
    (shipped / "snapdragon-x-elite" / "token_ctx.onnx").unlink()
    with api.Conversation(shipped) as conversation:
        first, second = (conversation.ask(prompt, max_tokens=3) for prompt in ("Hello", "Again"))
    assert first.notes[0] == "The folder cpu answers."
    assert [note.split()[2] for note in first.notes[1:]] == ["intel-npu", "snapdragon-x-elite"]
    assert not any("The folder cpu" in note for note in second.notes)
