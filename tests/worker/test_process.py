"""A worker's log is whole when its result arrives, and it works in a folder of its own."""

import os
import sys

import pytest

import workbench as api
from tests.models import dense
from tests.support import ROOT, workbench
from tests.worker.tasks import LeaveFile, Print
from workbench.worker.process import Worker


@pytest.fixture(autouse=True)
def tasks_can_be_imported(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def test_all_that_a_task_printed_is_in_the_log_when_its_result_arrives():
    with Worker() as worker:
        for _ in range(20):
            worker.call(Print(lines=4000))
            assert worker.take_log() == "filler\n" * 4000 + "last words"


def test_each_worker_has_a_folder_of_its_own_that_goes_with_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Worker() as one, Worker() as other:
        first, again, others = (worker.call(LeaveFile(tmp_path)) for worker in (one, one, other))
        assert first == again != others
        assert first.exists()
    assert os.listdir(tmp_path) == []
    assert not first.parent.exists() and not others.parent.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a folder that even root cannot write to")
def test_two_chips_compile_from_a_working_folder_that_cannot_be_written(tmp_path, out):
    arguments = ["--target", "snapdragon-x", "--dim", "batch=1", "--verify", "none"]
    result = workbench("compile", dense(tmp_path / "m.onnx"), "-o", out, *arguments, cwd="/proc")
    assert result.returncode == 0, result.stderr


def test_a_relative_path_in_a_provider_option_is_relative_to_the_users_folder(tmp_path, out, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "graphs").mkdir()
    options = {"dump_json_qnn_graph": "1", "json_qnn_graph_dir": "graphs"}
    api.compile_model(dense(tmp_path / "m.onnx"), out, target="snapdragon-x-elite", options=options, verify="none")
    assert list((tmp_path / "graphs").glob("*.json"))
