"""Python and the app's requirements, pruned and compiled: the slow part of the bundle, which seldom changes."""

import hashlib
import shutil
import tomllib
from pathlib import Path
from typing import Any

from installer import downloads, notices, pruning, qt
from installer.layout import INSTALLER, PROJECT, SITE_PACKAGES
from installer.tools import files_in, remove, run
from workbench.app.licences import BUNDLE_FOLDER

_RECIPE = ("downloads.py", "layout.py", "libraries.py", "notices.py", "pruning.py", "qt.py", "runtime.py")


def project_table() -> dict[str, Any]:
    return dict(tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"])


def bundled_requirements() -> list[str]:
    return list(project_table()["dependencies"])


def prepare_runtime(work: Path) -> Path:
    """Made again only if the requirements, the Qt modules in use, the licences or the recipe have changed."""
    runtime, stamp = work / "runtime", work / "runtime.complete"
    requirements = bundled_requirements()
    qt_modules = qt.imported_modules(PROJECT / "workbench")
    sources = [*(INSTALLER / name for name in _RECIPE), *files_in(PROJECT / "resources" / "licences")]
    inputs = repr([requirements, qt_modules, [path.read_bytes() for path in sources]])
    fingerprint = hashlib.sha256(inputs.encode()).digest()
    if stamp.exists() and stamp.read_bytes() == fingerprint:
        return runtime

    remove(stamp)
    remove(runtime)
    python = downloads.windows_python(work)
    shutil.copytree(python, runtime, ignore_dangling_symlinks=True)
    packages = runtime / SITE_PACKAGES
    downloads.install_wheels(work, packages, requirements, "--only-binary", ":all:")
    components = [*notices.conda_components(python), *notices.wheel_components(packages)]
    notices.write_licences(runtime / BUNDLE_FOLDER, components)
    pruning.prune_python(runtime)
    qt.prune_qt(packages / "PySide6", qt_modules)
    pruning.prune_packages(runtime)
    compile_bytecode(work, runtime / "Lib")
    stamp.write_bytes(fingerprint)
    return runtime


def compile_bytecode(work: Path, folder: Path) -> None:
    """Unchecked, because unzipping changes the time stamps by which Python would judge it stale."""
    options = ("-q", "-j", "0", "--invalidation-mode", "unchecked-hash")
    run(downloads.host_python(work), "-m", "compileall", *options, "-s", folder, folder)
