"""Check that what the bundle holds, and what the app installs later, has wheels for the bundle's Python."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from installer.layout import PLATFORM, PYTHON_VERSION
from installer.runtime import bundled_requirements
from installer.tools import Failure, run
from workbench.app.hub.exporters import EXPORTERS
from workbench.targets.registry import BACKENDS


def requirement_sets() -> dict[str, Sequence[str]]:
    """Each set gets an environment of its own."""
    sets: dict[str, Sequence[str]] = {"the app": bundled_requirements()}
    sets |= {exporter.name: exporter.requirements for exporter in EXPORTERS}
    for backend in BACKENDS.values():
        if backend.sdk:
            for version, release in backend.sdk.releases.items():
                sets[f"{backend.sdk.title} {version}"] = [f"{backend.package}=={release}"]
    return sets


def require_wheels(name: str, requirements: Sequence[str]) -> None:
    with TemporaryDirectory() as folder:
        file = Path(folder, "requirements.in")
        file.write_text("\n".join(requirements), encoding="utf-8")
        target = ("--python-version", PYTHON_VERSION, "--python-platform", PLATFORM)
        try:
            run("uv", "pip", "compile", "--quiet", "--only-binary", ":all:", *target, file)
        except Failure as failure:
            raise Failure(f"Cannot resolve {name} for Python {PYTHON_VERSION} on Windows. {failure}") from failure


def check_requirements() -> str:
    sets = requirement_sets()
    for name, requirements in sets.items():
        require_wheels(name, requirements)
    return f"Python {PYTHON_VERSION} on Windows has wheels for {', '.join(sets)}."
