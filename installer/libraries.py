"""Read what Windows binaries import."""

import re
from collections.abc import Iterable
from pathlib import Path

from installer.tools import run

_BINARIES = (".dll", ".pyd", ".exe")


def imports(binary: Path) -> dict[str, list[str]]:
    """Function names by library, the latter in lower case."""
    tables = run("objdump", "--private-headers", binary, env={"LC_ALL": "C"}).split("DLL Name: ")[1:]
    found: dict[str, list[str]] = {}
    for table in tables:
        library, _header, *rows = table.partition("\n\n")[0].splitlines()
        found.setdefault(library.strip().lower(), []).extend(row.split()[-1] for row in rows if re.search(r"\w", row))
    return found


def binaries_in(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in folder.iterdir() if path.suffix.lower() in _BINARIES}


def with_dependencies(roots: Iterable[Path], folder: Path) -> set[Path]:
    """These binaries, and those of the folder that they load, directly or not."""
    available = binaries_in(folder)
    needed: set[Path] = set()
    pending = list(roots)
    while pending:
        if (binary := pending.pop()) not in needed:
            needed.add(binary)
            pending += [available[name] for name in imports(binary) if name in available]
    return needed
