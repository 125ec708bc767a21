"""Run the programs that the build depends on."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

_PACKAGES = {
    "micromamba": "micromamba",
    "uv": "uv",
    "makensis": "NSIS (Debian: nsis)",
    "gcc": "MinGW-w64 (Debian: gcc-mingw-w64-x86-64)",
    "objdump": "MinGW-w64 (Debian: gcc-mingw-w64-x86-64)",
    "windres": "MinGW-w64 (Debian: gcc-mingw-w64-x86-64)",
    "wine": "Wine (Debian: wine and wine64)",
    "wineserver": "Wine (Debian: wine and wine64)",
    "Xvfb": "Xvfb (Debian: xvfb)",
    "identify": "ImageMagick (Debian: imagemagick)",
    "import": "ImageMagick (Debian: imagemagick)",
}


class Failure(Exception):
    """Ends the build or the check with a message."""


def find(tool: str) -> str:
    cross = os.name != "nt" and _PACKAGES[tool].startswith("MinGW")
    name = f"x86_64-w64-mingw32-{tool}" if cross else tool
    if found := shutil.which(name):
        return found
    raise Failure(f"{name} is not on the PATH. Install {_PACKAGES[tool]}.")


def run(tool: str | Path, *arguments: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """What a tool, or the program at a path, prints."""
    command = [find(tool) if isinstance(tool, str) else tool, *arguments]
    done = subprocess.run(
        command, cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise Failure(f"{tool} failed with exit code {done.returncode}:\n{(done.stdout + done.stderr)[-4000:]}")
    return done.stdout


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def fresh_folder(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def mebibytes(path: Path) -> float:
    return sum(file.stat().st_size for file in (files_in(path) if path.is_dir() else [path])) / 2**20
