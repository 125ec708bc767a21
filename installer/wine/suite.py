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
from installer.wine.prefix import Prefix

CORE_TESTS = ("tests", "--ignore", "tests/window", "--ignore", "tests/graph")  # Qt WebEngine does not run under Wine


def prepare_python(work: Path, bundle: Path) -> Path:
    """The pruned runtime, with all of Qt for pytest-qt, and with the ordinary python.exe that pip's users have."""
    home = work / "test-python"
    remove(home)
    replaced = shutil.ignore_patterns("python.exe", "licences", "PySide6", "pyside6_*", "shiboken6*", "workbench")
    shutil.copytree(bundle / RUNTIME, home, ignore=replaced, copy_function=os.link)
    shutil.copy(downloads.windows_python(work) / "python.exe", home)
    shutil.copytree(work / "app" / "workbench", home / SITE_PACKAGES / "workbench", copy_function=os.link)
    shutil.copy(Path(__file__).with_name("gaps.py"), home / SITE_PACKAGES / "wine_gaps.py")
    (home / SITE_PACKAGES / "wine_gaps.pth").write_text("import wine_gaps\n")
    project = project_table()
    qt = [requirement for requirement in project["dependencies"] if requirement.startswith("pyside6")]
    downloads.install_wheels(work, home / SITE_PACKAGES, [*qt, *project["optional-dependencies"]["test"]])
    return home / "python.exe"


def run_tests(prefix: Prefix, python: Path, arguments: Sequence[str]) -> None:
    # With a safe path, the installed package is tested, not the sources in the current folder.
    command = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "--color", "no", *(arguments or CORE_TESTS)]
    variables = {"PYTHONSAFEPATH": "1", "WORKBENCH_TEST_SHARE": r"\\files\models"}
    (prefix.folder / "dosdevices" / "unc" / "files" / "models").mkdir(parents=True)  # Wine's stand-in for a share
    with prefix.start(python, *command, output=subprocess.PIPE, cwd=PROJECT, variables=variables) as tests:
        for line in tests.stdout or ():
            print(line.decode(errors="replace").rstrip(), flush=True)
    if tests.returncode:
        raise Failure("The tests failed under Wine.")
