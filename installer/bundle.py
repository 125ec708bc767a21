"""Assemble the folder that the installer and the portable zip both hold."""

import os
import shutil
from pathlib import Path

from installer import downloads, notices
from installer.launchers import build_launchers
from installer.layout import INSTALLER, PRODUCT, PROJECT, RUNTIME, SITE_PACKAGES
from installer.runtime import compile_bytecode, prepare_runtime
from installer.tools import fresh_folder, remove
from workbench import __version__
from workbench.app.licences import BUNDLE_FOLDER


def assemble(work: Path, icon: Path) -> Path:
    bundle = fresh_folder(work / PRODUCT)
    runtime = bundle / RUNTIME
    shutil.copytree(prepare_runtime(work), runtime, copy_function=os.link)
    app = _install_app(work)
    notices.write_licences(runtime / BUNDLE_FOLDER, notices.wheel_components(app))
    shutil.copytree(app, runtime / SITE_PACKAGES, dirs_exist_ok=True)
    shutil.copy(INSTALLER / "nsis" / "user_path.py", runtime)
    build_launchers(bundle, icon, __version__, work / "launcher")
    return bundle


def _install_app(work: Path) -> Path:
    """From a copy, because setuptools builds in place and would pack what an earlier build left behind."""
    source, app = fresh_folder(work / "source"), work / "app"
    for name in ("workbench", "resources"):
        shutil.copytree(PROJECT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, source)
    remove(app)
    downloads.install_wheels(work, app, [source], "--no-deps", "--refresh-package", "npu-workbench")
    compile_bytecode(work, app)
    return app
