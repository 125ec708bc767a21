"""The environment apart is real. The catalogue is a stand-in with the interface of windowsml 2.5."""

import subprocess
import zipfile

import pytest

from workbench.base.errors import UsageError, WorkbenchError
from workbench.jobs.readiness import download_provider
from workbench.targets import windows_ml
from workbench.targets.choice import Setup, remembered
from workbench.targets.registry import TARGETS
from workbench.targets.status import check_target
from workbench.worker.messages.providers import DownloadProvider
from workbench.worker.process import Worker

CATALOGUE = """
import contextlib, pathlib, threading, types

DOWNLOADED = pathlib.Path(__file__).with_name("downloaded")

class Entry:
    name, version, library_path = "NvTensorRtRtxExecutionProvider", "2.30", __file__
    ready_state = property(lambda _: types.SimpleNamespace(name="NotReady" if DOWNLOADED.exists() else "NotPresent"))

    def ensure_ready(self):
        DOWNLOADED.touch()

    def ensure_ready_async(self, on_complete, on_progress):
        on_progress(50.0)
        threading.Timer(1, on_complete).start()
        return contextlib.nullcontext(types.SimpleNamespace(wait=self.ensure_ready))

class EpCatalog:
    def find_all_providers(self):
        return [Entry()]
"""


@pytest.fixture
def catalogue(tmp_path, monkeypatch):
    (tmp_path / "windowsml.py").write_text(CATALOGUE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path


def test_a_provider_is_downloaded_only_when_asked_for(catalogue):
    nvidia = TARGETS["nvidia-rtx"]
    before = check_target(nvidia)
    if before.origin:
        pytest.skip("NVIDIA's plugin is installed, and comes first")
    assert not (catalogue / "downloaded").exists()
    events = []
    with Worker() as worker:
        worker.call(DownloadProvider(nvidia.provider, ""), events.append)
    assert events[-1] == 0.5
    after = check_target(nvidia)
    assert (after.origin.kind, after.versions["provider"]) == ("windows_ml", "2.30")
    assert "cannot load windowsml.py" in after.reason


def test_a_provider_that_is_not_offered_is_explained(catalogue):
    with pytest.raises(WorkbenchError, match=r"offers no VitisAI.*It needs a chip"), Worker() as worker:
        worker.call(DownloadProvider(TARGETS["amd-npu"].provider, "a chip"))


def test_refusals_download_nothing(monkeypatch):
    monkeypatch.setattr(windows_ml, "has_windows_ml", lambda: False)
    with pytest.raises(UsageError, match="needs no download"):
        download_provider("snapdragon-x-elite")
    with pytest.raises(WorkbenchError, match="24H2"):
        download_provider("amd-npu")
    assert remembered("amd-npu") == Setup()


def test_the_environment_is_apart_and_made_once(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    wheel, folder = tmp_path / "apart-1-py3-none-any.whl", tmp_path / "an environment é"
    with pytest.raises(WorkbenchError, match="Cannot install"):
        windows_ml.ensure_environment(folder, str(wheel), None)
    assert not folder.exists()

    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("onnxruntime.py", "print('theirs')")
        archive.writestr("apart-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: apart\nVersion: 1\n")
        archive.writestr("apart-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("apart-1.dist-info/RECORD", "")
    python = windows_ml.ensure_environment(folder, str(wheel), None)
    assert subprocess.check_output([python, "-c", "import onnxruntime"], text=True).strip() == "theirs"
    wheel.unlink()
    assert windows_ml.ensure_environment(folder, str(wheel), None) == python
