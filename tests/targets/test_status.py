import json
import subprocess
import sys
import threading
import venv

import psutil
import pytest

import workbench as api
from tests.support import workbench
from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.settings import Settings, load_settings, save_settings, settings_file
from workbench.jobs.readiness import self_test, set_up_target
from workbench.targets.choice import Setup, remembered
from workbench.targets.hardware import find_chips
from workbench.targets.registry import TARGETS
from workbench.targets.status import check_target
from workbench.worker.messages.providers import Provider, SurveyProvider
from workbench.worker.process import Worker

pytestmark = pytest.mark.skipif(bool(find_chips()), reason="describes a machine with no accelerator")


def test_the_list_says_what_is_ready_and_what_to_install():
    listed = {each["id"]: each for each in json.loads(workbench("targets", "--json").stdout)["targets"]}
    assert list(listed) == list(TARGETS)
    assert [key for key, each in listed.items() if each["ready"]] == [
        "any-npu",
        "snapdragon-x-elite",
        "snapdragon-x2-elite",
        "snapdragon-x",
        "cpu",
    ]
    assert [key for key, each in listed.items() if each["default"]] == ["snapdragon-x-elite"]
    assert listed["snapdragon-x-elite"]["versions"].keys() == {"onnxruntime", "provider", "qnn"}
    assert listed["snapdragon-x-elite"]["devices"] == []
    assert "Ryzen AI Software" in listed["amd-npu"]["advice"]
    assert "RTX 30" in listed["nvidia-rtx"]["advice"]


def test_an_unavailable_target_fails_before_the_model_is_opened(tmp_path):
    broken = tmp_path / "broken.onnx"
    broken.write_bytes(b"opening this would be another error")
    flags = ["--target", "intel-npu", "--target", "amd-npu", "--target", "nvidia-rtx"]
    result = workbench("compile", broken, "-o", tmp_path / "out", *flags, "--json")
    reports = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == 1
    for report, needs in zip(reports, ("Core Ultra", "Ryzen AI", "GeForce RTX"), strict=True):
        assert report["error"]["message"].startswith(f"The target {report['target']} is not ready.")
        assert needs in report["error"]["advice"]
    assert not (tmp_path / "out").exists()


def test_another_vendors_library_does_not_stand_in(sample, tmp_path, qnn_library):
    with pytest.raises(api.JobFailed, match="finds no NPU device"):
        api.compile_model(sample, tmp_path / "out", target="amd-npu", provider_library=qnn_library)


def test_a_file_that_is_no_library_is_named(sample):
    status = check_target(TARGETS["intel-npu"], Setup(library=str(sample)))
    assert not status.ready
    assert "cannot load sample.onnx" in status.reason


def test_a_remembered_library_compiles_and_shows_in_the_usage(sample, tmp_path, qnn_library):
    set_up_target("Snapdragon-X-Elite", provider_library=qnn_library)
    report = api.compile_model(sample, tmp_path / "out", verify="none")
    assert report.placement.partitions == 1
    assert repr(qnn_library) in report.usage
    assert "--provider-library" in report.command


@pytest.mark.emulator
def test_the_usage_loads_the_output(sample, tmp_path):
    usage = api.compile_model(sample, tmp_path / "out", verify="none").usage
    script = usage + "print(session.get_providers()[0])"
    assert "QNNExecutionProvider" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_a_remembered_python_serves_only_the_jobs_that_name_none(sample, tmp_path):
    venv.create(tmp_path / "bare é", symlinks=sys.platform != "win32")
    bare = tmp_path / "bare é" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    set_up_target("cpu", python=bare)
    with pytest.raises(api.JobFailed, match=r"(?s)No module named 'onnxruntime'.*targets forget cpu"):
        api.compile_model(sample, tmp_path / "out", target="cpu")
    report = api.compile_model(sample, tmp_path / "out", target="cpu", python=sys.executable, verify="none")
    assert report.status == "done"


def test_using_and_forgetting_keep_the_other_settings():
    save_settings(Settings(recent=["a.onnx"], pythons={"intel-npu": "other"}))
    assert workbench("targets", "use", "amd-npu", "--python", sys.executable).returncode == 0
    assert remembered("amd-npu") == Setup(sys.executable)
    set_up_target("amd-npu")
    assert load_settings()[0] == Settings(recent=["a.onnx"], pythons={"intel-npu": "other"})


def test_a_folder_is_not_remembered_as_a_python(tmp_path):
    with pytest.raises(WorkbenchError, match="is not a file"):
        set_up_target("amd-npu", python=tmp_path)
    assert not settings_file().exists()


@pytest.mark.parametrize(("text", "python"), [('\ufeff{"pythons": {"cpu": "p"}}\r\n', "p"), ("{", None), ("[]", None)])
def test_settings_as_people_save_them(text, python):
    settings_file().write_bytes(text.encode())
    assert remembered("cpu") == Setup(python)


def test_the_self_test_compiles_the_sample_and_leaves_nothing():
    report = self_test("snapdragon-x2-elite")
    assert (report.status, report.output) == ("done", None)
    assert (report.placement.partitions, report.placement.cpu_nodes) == (1, 0)


def test_the_self_test_of_a_missing_provider_fails():
    result = workbench("targets", "test", "amd-npu")
    assert result.returncode == 1
    assert "VitisAIExecutionProvider is not installed" in result.stderr


def test_a_task_ends_its_child_when_cancelled_or_out_of_patience():
    before = set(psutil.Process().children())
    cancelled = Worker(cancel=(cancel := threading.Event()))
    cancel.set()
    with pytest.raises(Cancelled):
        cancelled.call(SurveyProvider(Provider()))
    with pytest.raises(WorkbenchError, match="gave no answer"):
        Worker().call(SurveyProvider(Provider()), patience=0)
    assert set(psutil.Process().children()) <= before


def test_a_provider_that_cannot_start_is_blamed_and_not_the_model(sample, tmp_path):
    with pytest.raises(api.JobFailed, match=r"QNNExecutionProvider failed: .*load backend"):
        api.compile_model(sample, tmp_path / "out", options={"backend_path": str(tmp_path / "missing")})


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's library search path")
def test_another_qnn_on_the_search_path_is_not_used(sample, tmp_path, monkeypatch):
    (tmp_path / "libQnnHtp.so").write_text("another release" * 100)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert api.compile_model(sample, tmp_path / "out", verify="none").placement.partitions == 1


@pytest.mark.skipif(sys.platform != "linux", reason="describes Linux")
def test_linux_says_why_it_cannot_compile_for_intel():
    status = check_target(TARGETS["intel-core-ultra-3"])
    assert not status.ready
    assert "only in the Windows build" in status.advice
