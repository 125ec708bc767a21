"""Fetch Pythons from conda-forge and Windows wheels from the package index."""

import os
from collections.abc import Iterable
from pathlib import Path

from installer.layout import PLATFORM, PYTHON_VERSION
from installer.tools import remove, run


def conda_environment(folder: Path, *packages: str, platform: str | None = None) -> Path:
    """Made again only if the packages change. The platform is this machine's unless one is given."""
    complete = folder.with_name(f"{folder.name}.complete")
    stamp = " ".join(packages).encode()
    if not (complete.exists() and complete.read_bytes() == stamp and folder.exists()):
        remove(complete)
        remove(folder)
        options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
        options += ["--platform", platform] if platform else []
        run("micromamba", "create", *options, "--prefix", folder, *packages)
        complete.write_bytes(stamp)
    return folder


def windows_python(work: Path) -> Path:
    """The folder of a relocatable Python, with Microsoft's C++ runtime."""
    return conda_environment(work / "windows-python", f"python={PYTHON_VERSION}", "pip", platform="win-64")


def host_python(work: Path) -> Path:
    """The same release as the bundle's, for this machine: bytecode differs between releases, not between systems."""
    folder = conda_environment(work / "host-python", f"python={PYTHON_VERSION}")
    return folder / "python.exe" if os.name == "nt" else folder / "bin" / "python"


def install_wheels(work: Path, target: Path, requirements: Iterable[str | Path], *options: str) -> None:
    run(
        "uv",
        *("pip", "install", "--python", host_python(work), "--target", target, "--link-mode", "copy"),
        *("--python-platform", PLATFORM, *options, *requirements),
    )
    # Scripts and install records that name this machine's folders.
    for leftover in (target / "bin", target / ".lock", *target.glob("*.dist-info/direct_url.json")):
        remove(leftover)
    for leftover in target.glob("*.dist-info/uv_*.json"):
        remove(leftover)
