"""A Windows of our own: a Wine prefix on a virtual screen."""

import contextlib
import os
import select
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from installer.layout import RUNTIME, SITE_PACKAGES
from installer.tools import Failure, find, fresh_folder, run
from installer.wine.stand_ins import add_stand_ins

_OVERRIDES = (
    "mscoree,mshtml,wbemprox,winedbg.exe,winemenubuilder.exe=d",
    "ucrtbase,mscms=n,b",
    # Never Wine's copies: a clean Windows has none, so the bundle must bring its own.
    "vcruntime140,vcruntime140_1,msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,vcomp140=n",
)
_DPI = "144"  # 150 %, as on most laptops
_INHERITED = ("PATH", "TMPDIR")


class Prefix:
    def __init__(self, folder: Path, display: str) -> None:
        self.folder = folder
        self.drive = folder / "drive_c"
        self.environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
            "DISPLAY": display,
            "HOME": str(folder),
            "LC_ALL": "C.UTF-8",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": ";".join(_OVERRIDES),
            "WINEPREFIX": str(folder),
        }

    def windows_path(self, path: Path) -> str:
        text = f"C:/{path.relative_to(self.drive)}" if path.is_relative_to(self.drive) else f"Z:{path}"
        return text.replace("/", "\\")

    def start(
        self,
        *command: str | Path,
        output: int = subprocess.DEVNULL,
        cwd: Path | None = None,
        variables: dict[str, str] | None = None,
    ) -> subprocess.Popen[bytes]:
        """`output` is DEVNULL or PIPE: Python under Wine cannot start with a Linux file as its output."""
        arguments = [self.windows_path(part) if isinstance(part, Path) else part for part in command]
        return subprocess.Popen(
            [find("wine"), *arguments],
            cwd=cwd or self.folder,
            env=self.environment | (variables or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )

    def run(self, *command: str | Path, exit_code: int = 0, timeout: float = 300, **options: Any) -> str:
        """What the program printed, on either stream."""
        program = self.start(*command, output=subprocess.PIPE, **options)
        text = b"".join(output_of(program, timeout)).decode(errors="replace").replace("\r\n", "\n")
        if (code := program.returncode) != exit_code:
            raise Failure(f"{' '.join(map(str, command))} ended with {code}, not {exit_code}:\n{text[-4000:]}")
        return text

    def processes_from(self, folder: Path) -> list[psutil.Process]:
        """This prefix's running programs that were loaded from a folder."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                program = "".join(process.cmdline()[:1])
                if program.startswith(self.windows_path(folder)) and self._is_ours(process):
                    found.append(process)
        return found

    def screenshot(self, png: Path) -> int:
        """Returns how many colours it has."""
        run("import", "-window", "root", png, env=self.environment)
        return int(run("identify", "-format", "%k", png))

    def shut_down(self) -> None:
        for option in ("--kill", "--wait"):
            subprocess.run([find("wineserver"), option], env=self.environment, check=False)

    def restart(self) -> None:
        self.shut_down()
        subprocess.run([find("wineserver"), "--persistent"], env=self.environment, check=True)
        self.run("wineboot")

    def _is_ours(self, process: psutil.Process) -> bool:
        return process.environ().get("WINEPREFIX") == str(self.folder)


@contextlib.contextmanager
def new_prefix(work: Path, bundle: Path) -> Iterator[Prefix]:
    with virtual_screen() as display:
        prefix = Prefix(fresh_folder(work / "prefix"), display)
        try:
            prefix.restart()
            prefix.run("winecfg", "-v", "win10")
            prefix.run(
                "reg", "add", r"HKCU\Control Panel\Desktop", "/v", "LogPixels", "/t", "REG_DWORD", "/d", _DPI, "/f"
            )
            prefix.shut_down()
            qt_core = bundle / RUNTIME / SITE_PACKAGES / "PySide6" / "Qt6Core.dll"
            add_stand_ins(work, prefix.drive / "windows" / "system32", qt_core)
            prefix.restart()
            yield prefix
        finally:
            prefix.shut_down()


@contextlib.contextmanager
def virtual_screen() -> Iterator[str]:
    command = [find("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1920x1200x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


def output_of(program: subprocess.Popen[bytes], timeout: float) -> Iterator[bytes]:
    """Until the program ends. The pipe may never close: Wine's services inherit it, if the program starts them."""
    assert program.stdout
    deadline = time.monotonic() + timeout
    with program.stdout as pipe:
        while time.monotonic() < deadline:
            ended = program.poll() is not None
            readable, _, _ = select.select([pipe], [], [], 0.1)
            chunk = os.read(pipe.fileno(), 2**16) if readable else b""
            if chunk:
                yield chunk
            elif ended:
                return
            else:
                time.sleep(0.02)
    raise Failure(f"{program.args!r} did not end within {timeout:.0f} s.")


def wait_until(condition: Callable[[], object], what: str, seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"Waited {seconds:.0f} s for {what}.")
        time.sleep(0.1)
