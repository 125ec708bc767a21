"""What the steps of the check share."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from installer.build import Built
from installer.layout import COMMAND_LAUNCHER, PRODUCT, RUNTIME
from installer.tools import Failure
from installer.wine.prefix import Prefix, wait_until


@dataclass(frozen=True)
class Trial:
    prefix: Prefix
    built: Built
    screenshot: Path

    @property
    def home(self) -> Path:
        """Where the app is installed. No one legacy code page has all these letters."""
        return self.prefix.drive / "Zoë 程序" / PRODUCT

    @property
    def models(self) -> Path:
        return self.prefix.drive / "Mes modèles 模型"

    @property
    def profile(self) -> Path:
        return next(folder for folder in (self.prefix.drive / "users").iterdir() if folder.name != "Public")

    @property
    def command(self) -> Path:
        return self.home / COMMAND_LAUNCHER

    def inside(self, function: str, *arguments: str) -> Any:
        """Call a function of inside.py, with a Python that is there before the install and after the uninstall."""
        python = self.built.bundle / RUNTIME / "python.exe"
        return json.loads(self.prefix.run(python, "-IB", Path(__file__).with_name("inside.py"), function, *arguments))

    def expect_no_process(self) -> None:
        wait_until(lambda: not self.prefix.processes_from(self.home), "the app's processes to end", seconds=10)


def expect(condition: object, failure: str) -> None:
    if not condition:
        raise Failure(failure)
