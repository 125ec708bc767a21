import os
import platform
import sys

import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, settings

from tests.app.preview.models import HOSTILE_INPUT, MIXED, REFUSED
from tests.support import SHARED, write_model
from workbench import compile_model
from workbench.graph.model.sample import write_sample
from workbench.records.request.request import Request

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("QTWEBENGINE_DISABLE_SANDBOX", "1")  # Chromium will not start as root otherwise
if sys.platform == "win32":  # offscreen, Qt finds no fonts by itself there, and every width is wrong
    os.environ.setdefault("QT_QPA_FONTDIR", os.path.expandvars(r"%WINDIR%\Fonts"))

settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        pytest.skip("needs the public files in ../shared")
    if item.get_closest_marker("simulator") and platform.system() == "Windows":
        pytest.skip("Qualcomm's compiler simulates no time on Windows")
    if item.get_closest_marker("emulator") and platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("Qualcomm's emulator runs on an Intel or AMD PC only")


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def sample(tmp_path):
    return write_sample(tmp_path / "source")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def mixed_job(tmp_path_factory):
    """A real compile with one fallback, of a model whose names hold markup: its request and its report."""
    folder = tmp_path_factory.mktemp("graph é")
    path = write_model(folder / "mixed.onnx", MIXED, weight=np.eye(32, dtype=np.float32))
    model = onnx.load(path)
    model.graph.input[0].name = model.graph.node[0].input[0] = HOSTILE_INPUT
    next(node for node in model.graph.node if node.name == "refused").name = REFUSED
    onnx.save(model, path)
    report = compile_model(path, folder / "out", target="snapdragon-x-elite", verify="none", embed=True)
    return Request.of(source=str(path), name="mixed"), report
