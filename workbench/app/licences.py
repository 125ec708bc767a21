"""The licences of everything that this installation is made of."""

import contextlib
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata, resources
from pathlib import Path

BUNDLE_FOLDER = "licences"
"""In the Windows bundle, beside python.exe: a folder `NAME VERSION` for each component."""

_OWN = "npu-workbench"
_OPTIONAL_PLUGINS = ("onnxruntime-ep-openvino",)
_QT = "pyside6-essentials"
_LICENCE_FILE = re.compile(r"licen[cs]e(?!ref)|copying|notice|third.?party", re.IGNORECASE)
_CODE = (".py", ".pyc", ".pyi", ".h")


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    files: tuple[Path, ...]


def installed_components() -> list[Component]:
    """This package first, then the others by name."""
    bundled = Path(sys.prefix, BUNDLE_FOLDER)
    if bundled.is_dir():
        found = [_read_folder(folder) for folder in bundled.iterdir() if folder.is_dir()]
    else:
        found = [describe(each) for each in _with_requirements([_OWN, *_OPTIONAL_PLUGINS])]
    return sorted(found, key=lambda component: (component.name != _OWN, component.name))


def describe(distribution: metadata.Distribution) -> Component:
    """A package's own licence files, after those that `resources/licences` holds because its wheel lacks them."""
    name = _normalised(distribution.name)
    supplements = Path(str(resources.files("workbench.resources"))) / "licences"
    files = sorted((supplements / name).glob("*"))
    if name.startswith(("pyside6", "shiboken6")) and name != _QT:
        files.insert(0, supplements / _QT / "About-Qt.txt")
    for file in sorted(distribution.files or [], key=lambda file: (len(file.parts), file.name)):
        if _LICENCE_FILE.search(file.name) and file.suffix not in _CODE and "resources" not in file.parts:
            files.append(Path(str(file.locate())))
    return Component(name, distribution.version, tuple(file for file in files if file.is_file()))


def is_document(file: Path) -> bool:
    """Some vendors' terms are a PDF, which needs another program."""
    return file.suffix.lower() == ".pdf"


def licence_text(component: Component) -> str:
    parts = [
        f"──── {file.name} ────\n\n{file.read_text(encoding='utf-8-sig', errors='replace').strip()}"
        for file in component.files
        if not is_document(file)
    ]
    return "\n\n\n".join(parts) or "This package was installed without a licence file."


def _read_folder(folder: Path) -> Component:
    name, _, version = folder.name.partition(" ")
    return Component(name, version, tuple(sorted(folder.iterdir())))


def _with_requirements(names: Iterable[str]) -> list[metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    pending = list(names)
    while pending:
        name = _normalised(pending.pop())
        if name not in found:
            with contextlib.suppress(metadata.PackageNotFoundError):  # optional, or for another system
                found[name] = metadata.distribution(name)
                needed = [line for line in found[name].requires or [] if "extra" not in line.partition(";")[2]]
                pending += [re.split(r"[^\w.-]", line)[0] for line in needed]
    return list(found.values())


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
