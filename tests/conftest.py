import os
import platform
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support import SHARED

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
    if item.get_closest_marker("emulator") and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("Qualcomm's emulator runs on Linux x86-64 only")


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path_factory.mktemp("home")))
