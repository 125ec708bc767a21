import os
import subprocess
import sys

import pytest
from PySide6.QtGui import QImageReader

from installer.icon import write_icon
from installer.launchers import build_launchers, version_numbers
from installer.layout import COMMAND_LAUNCHER, PROJECT, WINDOW_LAUNCHER
from installer.libraries import imports, with_dependencies
from installer.notices import write_licences
from installer.nsis.user_path import edited
from installer.packing import write_installer
from installer.qt import imported_modules
from installer.tools import Failure, find
from workbench.app.licences import Component


def needs(*tools):
    try:
        for tool in tools:
            find(tool)
    except Failure as failure:
        pytest.skip(str(failure))


@pytest.fixture
def icon(tmp_path, qapp):
    write_icon(PROJECT / "resources" / "icons" / "workbench.svg", tmp_path / "workbench.ico")
    return tmp_path / "workbench.ico"


def test_the_icon_has_a_drawing_for_each_scale(icon):
    reader, widths = QImageReader(str(icon)), []
    for number in range(reader.imageCount()):
        reader.jumpToImage(number)
        image = reader.read()
        assert image.pixelColor(image.width() // 2, image.height() // 2).alpha() == 255
        widths.append(image.width())
    assert {16, 32, 48, 256} <= set(widths)


@pytest.mark.parametrize(
    ("version", "numbers"), [("1.0.0", "1.0.0.0"), ("1.2rc1", "1.2.0.0"), ("2.10.3.dev4", "2.10.3.0")]
)
def test_windows_gets_four_version_numbers(version, numbers):
    assert ".".join(version_numbers(version)) == numbers


def test_only_our_folder_is_added_to_the_path_or_taken_from_it():
    theirs = r'%USERPROFILE%\bin;;"C:\App\bin2";'
    added = edited(theirs, r"C:\App\bin", add=True)
    assert added == rf"{theirs};C:\App\bin"
    assert edited(added, "c:\\app\\BIN\\", add=True) == added
    assert edited(added, r"C:\App\bin", add=False) == theirs
    assert edited("", r"C:\App\bin", add=True) == r"C:\App\bin"


def test_qt_modules_are_found_however_they_are_imported(tmp_path):
    (tmp_path / "a.py").write_text("def later():\n    from PySide6.QtSvg import QSvgRenderer\n")
    (tmp_path / "b.py").write_text("from PySide6 import (\n    QtCore,\n    QtGui,\n)\nQtCharts = None\n")
    assert imported_modules(tmp_path) == ["QtCore", "QtGui", "QtSvg"]


def test_licences_of_one_name_are_all_kept_and_a_missing_one_stops_the_build(tmp_path):
    files = [tmp_path / folder / "LICENSE" for folder in "abc"]
    for file, text in zip(files, ("MIT", "BSD", "MIT"), strict=True):
        file.parent.mkdir()
        file.write_text(text)
    write_licences(tmp_path / "out", [Component("numpy", "2.0", tuple(files))])
    assert sorted(file.read_text() for file in (tmp_path / "out" / "numpy 2.0").iterdir()) == ["BSD", "MIT"]
    with pytest.raises(Failure, match="resources/licences/bare"):
        write_licences(tmp_path / "out", [Component("bare", "1", ())])


def test_a_library_is_kept_with_what_it_loads(tmp_path):
    needs("gcc", "objdump")
    for name, calls in (("c", ""), ("unused", ""), ("B", "c"), ("a", "B")):
        body = f"void {calls}(void); void {name}(void) {{ {calls}(); }}" if calls else f"void {name}(void) {{}}"
        (tmp_path / "x.c").write_text(body)
        linked = [f"{calls}.dll"] if calls else []
        subprocess.run([find("gcc"), "-shared", "x.c", *linked, "-o", f"{name}.dll"], cwd=tmp_path, check=True)
    assert imports(tmp_path / "a.dll")["b.dll"] == ["B"]
    assert {path.stem for path in with_dependencies([tmp_path / "a.dll"], tmp_path)} == {"a", "B", "c"}


def test_the_launchers_and_the_installer_build(tmp_path, icon):
    needs("gcc", "windres", "makensis")
    bundle = tmp_path / "a bundle"
    build_launchers(bundle, icon, "1.2.3", tmp_path / "scratch")
    for program, subsystem in ((WINDOW_LAUNCHER, 2), (COMMAND_LAUNCHER, 3)):  # 2 has no console
        image = (bundle / program).read_bytes()
        assert image[image.index(b"PE\0\0") + 92] == subsystem
        assert b"PerMonitorV2" in image
    installer = write_installer(bundle, icon, tmp_path, compress=False).read_bytes()
    assert (bundle / WINDOW_LAUNCHER).read_bytes() in installer
    assert b'level="asInvoker"' in installer


def test_a_missing_tool_is_named_before_anything_is_fetched(tmp_path):
    command = [sys.executable, "-m", "installer.build", "--work", tmp_path / "work"]
    done = subprocess.run(
        command, cwd=PROJECT, env={**os.environ, "PATH": "", "PYTHONPATH": str(PROJECT)}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.strip()) == (1, "makensis is not on the PATH. Install NSIS (Debian: nsis).")
    assert not (tmp_path / "work").exists()
