"""System libraries that Windows has and Wine 8 lacks. They go into the test prefix, never into the product."""

import shutil
from pathlib import Path

from installer import downloads
from installer.libraries import imports
from installer.tools import fresh_folder, run

_SOURCES = {
    "bcryptprimitives": """
        unsigned char SystemFunction036(void *buffer, unsigned length);
        int ProcessPrng(void *buffer, unsigned long long length) { return SystemFunction036(buffer, length); }
    """,
    "mscms": "\n".join(
        f"void *{name}(void) {{ return 0; }}"
        for name in ("CloseColorProfile", "GetColorProfileFromHandle", "OpenColorProfileW", "WcsCreateIccProfile")
    ),
}


def add_stand_ins(work: Path, system32: Path, qt_core: Path) -> None:
    scratch = fresh_folder(work / "stand-ins")
    for name, source in _SOURCES.items():
        (scratch / f"{name}.c").write_text(source)
        run("gcc", "-shared", scratch / f"{name}.c", "-o", system32 / f"{name}.dll")

    # Windows exports ICU's functions under plain names, and ICU's own build with its version appended.
    icu = downloads.conda_environment(work / "windows-icu", "icu", platform="win-64") / "Library" / "bin"
    (common,) = icu.glob("icuuc[0-9]*.dll")
    version = common.stem.removeprefix("icuuc")
    forwards = [f"{name}={common.stem}.{name}_{version}" for name in imports(qt_core)["icuuc.dll"]]
    (scratch / "icuuc.def").write_text("\n".join(["LIBRARY icuuc.dll", "EXPORTS", *forwards, ""]))
    run("gcc", "-shared", scratch / "icuuc.def", "-o", system32 / "icuuc.dll")

    # Wine's own C runtime lacks functions that numpy calls.
    for library in (common, icu / f"icudt{version}.dll", downloads.windows_python(work) / "ucrtbase.dll"):
        shutil.copy(library, system32)
