"""Cut PySide6 down to the modules that the app imports."""

import re
from collections.abc import Iterable
from pathlib import Path

from installer.libraries import binaries_in, with_dependencies
from installer.tools import Failure, files_in, remove

# Qt loads these by name, so no import table mentions them.
_LOADED_BY_NAME = (
    "QtWebEngineProcess.exe",
    "plugins/iconengines/qsvgicon.dll",
    "plugins/imageformats/qico.dll",
    "plugins/imageformats/qjpeg.dll",
    "plugins/imageformats/qsvg.dll",
    "plugins/platforms/qoffscreen.dll",
    "plugins/platforms/qwindows.dll",
    "plugins/styles/qmodernwindowsstyle.dll",
    "plugins/tls/qschannelbackend.dll",
)
_DATA = (
    "*.py",
    "qt.conf",
    "support/*.py",
    "resources/icudtl.dat",
    "resources/qtwebengine_resources.pak",
    "resources/qtwebengine_resources_?00p.pak",
    "resources/v8_context_snapshot.bin",
    "translations/qtwebengine_locales/en-US.pak",
)
_GPL_ONLY = re.compile(r"Charts|Graphs|DataVisualization|Quick3D|VirtualKeyboard|HttpServer|NetworkAuth|Timeline")


def imported_modules(sources: Path) -> list[str]:
    code = "\n".join(path.read_text(encoding="utf-8") for path in sources.rglob("*.py"))
    listed = " ".join(re.findall(r"from PySide6 import (\([^)]*|.*)", code))
    return sorted({*re.findall(r"PySide6\.(Qt\w+)", code), *re.findall(r"\bQt\w+", listed)})


def prune_qt(pyside: Path, modules: Iterable[str]) -> None:
    roots = [pyside / f"{module}.pyd" for module in _with_python_imports(pyside, modules)]
    kept = with_dependencies([*roots, *(pyside / name for name in _LOADED_BY_NAME)], pyside)
    if forbidden := sorted(path.name for path in kept if _GPL_ONLY.search(path.name)):
        raise Failure(f"The app needs {', '.join(forbidden)}, which Qt offers under the GPL but not the LGPL.")
    kept.update(path for pattern in _DATA for path in pyside.glob(pattern))
    for path in set(files_in(pyside)) - kept:
        remove(path)


def _with_python_imports(pyside: Path, modules: Iterable[str]) -> set[str]:
    """A binding imports those that it builds on as Python modules, whose names stand in its code."""
    available = {path.stem for path in binaries_in(pyside).values() if path.suffix == ".pyd"}
    needed: set[str] = set()
    pending = list(modules)
    while pending:
        if (module := pending.pop()) not in needed:
            needed.add(module)
            names = re.findall(rb"\0PySide6\.(Qt\w+)(?=\0)", (pyside / f"{module}.pyd").read_bytes())
            pending += available.intersection(name.decode() for name in names)
    return needed
