"""Where Qt cannot reach a display, the command says why and does not abort."""

import ctypes.util
import os
import sys

import pytest

from tests.support import workbench

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux needs system packages for Qt.")


def open_window(tmp_path, **variables):
    inherited = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "WAYLAND_DISPLAY")}
    return workbench("open", env=inherited | {"QT_QPA_PLATFORM": "xcb", "WORKBENCH_HOME": str(tmp_path)} | variables)


@pytest.fixture(autouse=True)
def x11_libraries():
    if not all(map(ctypes.util.find_library, ("xcb-cursor", "xcb-icccm", "xcb-keysyms", "xkbcommon-x11"))):
        pytest.skip("Qt's libraries for X11 are not installed.")


def test_a_library_that_does_not_load_is_named_with_its_package(tmp_path):
    (tmp_path / "libxcb-cursor.so.0").touch()
    result = open_window(tmp_path, LD_LIBRARY_PATH=str(tmp_path))
    assert result.returncode == 1
    assert "apt-get install libxcb-cursor0" in result.stderr


def test_a_missing_display_is_not_blamed_on_a_library(tmp_path):
    result = open_window(tmp_path)
    assert result.returncode == 1
    assert "could not connect to display" in result.stderr
    assert "xcb-cursor" not in result.stderr
