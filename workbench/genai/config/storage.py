"""Find, read and write a config's file."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from workbench.base.errors import WorkbenchError
from workbench.base.files import StrPath, absolute, atomic_write, read_small, shown
from workbench.base.settings import home
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.syntax import BadSyntax
from workbench.graph.model.finding import GENAI_CONFIG


class ChangedOnDisk(WorkbenchError):
    """Saving would discard what another program wrote."""


def config_file(path: StrPath) -> Path:
    """The file meant by a path to it or to its folder."""
    path = absolute(path)
    if not os.path.isdir(path):
        return path
    if not os.path.lexists(path / GENAI_CONFIG):
        raise WorkbenchError(
            f"{shown(path)} has no {GENAI_CONFIG}.",
            "Choose the folder that holds it. The runtime needs exactly that name, in lower case.",
        )
    return path / GENAI_CONFIG


def read_config(file: Path) -> ConfigText:
    return parse_config(read_text(file), file.name)


def read_text(file: Path) -> str:
    data = read_small(file)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or data[:2].count(0) == 1:
        raise BadSyntax(f"{file.name} is UTF-16 from line 1 on, which the runtime refuses.", "Save it as UTF-8.")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadSyntax(f"{file.name} is not UTF-8 text, at line {line}.", "Save it as UTF-8.", line) from error


def parse_config(text: str, name: str) -> ConfigText:
    source = ConfigText(text, name)
    model = source.find(("model",))
    if not model or model.kind != "object":
        raise BadSyntax(f'{name} has no "model" object, so it is not a GenAI config.', f"Choose a {GENAI_CONFIG}.")
    return source


def differs_on_disk(file: Path, text: str) -> bool:
    try:
        return read_small(file) != text.encode()
    except WorkbenchError:
        return True


def backup_file(file: Path) -> Path:
    return file.with_name(f"{file.name}.bak")


@contextlib.contextmanager
def saving_alone() -> Iterator[None]:
    """Keeps other threads and processes from saving between a look at the file and its replacement."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # a read-only app folder is no reason to lose an edit
            home().mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(home() / "config.lock"))
        yield


def write_config(file: Path, text: str) -> None:
    """Replace the file, once what it holds is safe in its backup."""
    mode = None
    if file.exists():
        if not os.access(file, os.W_OK):
            raise WorkbenchError(f"{shown(file)} is read-only.", "Make it writable, or work on a copy of the folder.")
        mode = stat.S_IMODE(file.stat().st_mode)
        _write(backup_file(file), read_small(file), mode)
    _write(file, text.encode(), mode)


def _write(file: Path, data: bytes, mode: int | None) -> None:
    with atomic_write(file) as stream:
        stream.write(data)
        if mode is not None:
            with contextlib.suppress(OSError):  # some file systems have no permissions
                os.chmod(stream.name, mode)
