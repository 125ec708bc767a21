"""Gather every component's licence into the folder that About reads."""

import itertools
import json
import shutil
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from installer.tools import Failure, files_in
from workbench.app.licences import Component, describe

_NOTHING_SHIPPED = ("ca-certificates", "pip", "python_abi", "tk", "tzdata", "ucrt", "vc")  # pip counts as a wheel
_PUBLIC_DOMAIN = ("libsqlite",)
_SECOND_COPIES = (".docx", ".rtf")


def wheel_components(packages: Path) -> list[Component]:
    return [describe(distribution) for distribution in metadata.distributions(path=[str(packages)])]


def conda_components(environment: Path) -> list[Component]:
    """Conda leaves the licences in its package cache, which each package's record points to."""
    components = []
    for path in (environment / "conda-meta").glob("*.json"):
        record = json.loads(path.read_bytes())
        if record["name"] not in (*_NOTHING_SHIPPED, *_PUBLIC_DOMAIN):
            files = files_in(Path(record["extracted_package_dir"], "info", "licenses"))
            texts = tuple(file for file in files if file.suffix.lower() not in _SECOND_COPIES)
            components.append(Component(record["name"], record["version"], texts))
    return components


def write_licences(folder: Path, components: Iterable[Component]) -> None:
    for component in components:
        if not component.files:
            raise Failure(f"{component.name} has no licence file. Add its text to resources/licences/{component.name}.")
        home = folder / f"{component.name} {component.version}"
        home.mkdir(parents=True)
        written = set()
        for file in component.files:
            if (content := file.read_bytes()) not in written:
                written.add(content)
                shutil.copyfile(file, _free_name(home, file))


def _free_name(folder: Path, file: Path) -> Path:
    numbered = (f"{file.stem}_{number}{file.suffix}" for number in itertools.count(2))
    taken = {path.name.lower() for path in folder.iterdir()}
    return folder / next(name for name in itertools.chain([file.name], numbered) if name.lower() not in taken)
