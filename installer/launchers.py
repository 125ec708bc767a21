"""Compile the bundle's programs: the window, the command line, and the python.exe of their workers."""

import re
import shutil
from pathlib import Path

from installer.layout import COMMAND_LAUNCHER, INSTALLER, PYTHON_VERSION, RUNTIME, WINDOW_LAUNCHER
from installer.tools import remove, run

_PROGRAMS = {
    WINDOW_LAUNCHER: ("-DWINDOW", "-mwindows"),
    COMMAND_LAUNCHER: ("-DCOMMAND", "-mconsole"),
    RUNTIME / "python.exe": ("-DPYTHON", "-mconsole"),
}


def version_numbers(version: str) -> list[str]:
    """Windows wants exactly four numbers, so 1.2rc1 counts as 1.2.0.0."""
    release = re.split(r"\.?[^\d.]", version)[0].split(".")
    return [*release, "0", "0", "0"][:4]


def build_launchers(bundle: Path, icon: Path, version: str, scratch: Path) -> None:
    remove(scratch)
    shutil.copytree(INSTALLER / "launcher", scratch)
    shutil.copyfile(icon, scratch / "workbench.ico")
    (scratch / "build.h").write_text(
        f'#define VERSION "{version}"\n'
        f"#define VERSION_NUMBERS {','.join(version_numbers(version))}\n"
        f'#define PYTHON_LIBRARY "python{PYTHON_VERSION.replace(".", "")}.dll"\n',
        encoding="utf-8",
    )
    run("windres", "launcher.rc", "resources.o", cwd=scratch)
    # The stack is as large as python.exe's, which Python's recursion limit assumes.
    options = ("-Os", "-s", "-Wall", "-Werror", "-municode", "-Wl,--stack,4000000", "-include", "build.h")
    for program, kind in _PROGRAMS.items():
        (bundle / program).parent.mkdir(parents=True, exist_ok=True)
        run("gcc", *options, *kind, "launcher.c", "resources.o", "-o", bundle / program, cwd=scratch)
