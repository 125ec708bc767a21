"""Run the project's tests with a Windows Python."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from installer import downloads
from installer.layout import PROJECT, RUNTIME, SITE_PACKAGES
from installer.runtime import project_table
from installer.tools import Failure, remove
from installer.wine.prefix import Prefix, output_of

# Chromium does not start under Wine.
_CORE_TESTS = ("tests", "--ignore=tests/ui", "--ignore=tests/app/preview", "--numprocesses=auto", "--dist=worksteal")
_MOST_SECONDS = 3600


def prepare_python(work: Path, bundle: Path) -> Path:
    """The pruned runtime, with all of Qt for pytest-qt, and with the ordinary python.exe that pip's users have."""
    home = work / "test-python"
    remove(home)
    replaced = shutil.ignore_patterns("python.exe", "PySide6", "pyside6_*", "shiboken6*")
    shutil.copytree(bundle / RUNTIME, home, ignore=replaced, copy_function=os.link)
    remove(home / "licences")
    shutil.copy(downloads.windows_python(work) / "python.exe", home)
    shutil.copy(Path(__file__).with_name("gaps.py"), home / SITE_PACKAGES / "wine_gaps.py")
    (home / SITE_PACKAGES / "wine_gaps.pth").write_text("import wine_gaps\n")
    project = project_table()
    qt = [requirement for requirement in project["dependencies"] if requirement.startswith("pyside6")]
    downloads.install_wheels(work, home / SITE_PACKAGES, [*qt, *project["optional-dependencies"]["test"]])
    return home / "python.exe"


def copy_tests(folder: Path) -> Path:
    """The project without its package, so that the installed one is tested."""
    remove(folder)
    left_out = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "workbench")
    return Path(shutil.copytree(PROJECT, folder, ignore=left_out))


def run_tests(prefix: Prefix, python: Path, arguments: Sequence[str]) -> None:
    (prefix.folder / "dosdevices" / "unc" / "files" / "models").mkdir(parents=True, exist_ok=True)  # Wine's \\files
    for font in Path("/usr/share/fonts").rglob("DejaVuSans.ttf"):  # the prefix comes with none
        shutil.copy(font, prefix.drive / "windows" / "Fonts")
    # Each look at a file would ask the mount manager, which doubles the time that Python takes to start.
    prefix.environment["WINEDLLOVERRIDES"] += ";mountmgr.sys=d"
    prefix.restart()
    tests = prefix.start(
        python,
        *("-u", "-m", "pytest", "-q", "--color", "no", "--tb", "short", *(arguments or _CORE_TESTS)),
        output=subprocess.PIPE,
        cwd=copy_tests(prefix.drive / "project"),
        variables={"WORKBENCH_TEST_SHARE": r"\\files\models"},
    )
    for chunk in output_of(tests, _MOST_SECONDS):
        print(chunk.decode(errors="replace").replace("\r", ""), end="", flush=True)
    if tests.returncode:
        raise Failure("The tests failed under Wine.")
