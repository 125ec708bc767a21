"""Make a Python environment apart, and run its tools. They are tasks so that cancelling the worker ends those too."""

import importlib.util
import os
import subprocess
import sys

from workbench.base.errors import WorkbenchError
from workbench.worker.channel import Channel
from workbench.worker.messages.providers import CreateEnvironment, RunModule


def create(channel: Channel, task: CreateEnvironment) -> None:
    folder, python, requirement = str(task.folder), str(task.python), task.requirement
    has_pip = importlib.util.find_spec("pip") is not None
    venv = [sys.executable, "-m", "venv", "--clear"]
    if has_pip:
        venv.append("--without-pip")
    _run(
        [*venv, folder],
        f"Cannot make an environment in {folder}",
        "Check that the folder can be written, and that no job is using it.",
    )
    pip = [sys.executable, "-m", "pip", "--python", python] if has_pip else [python, "-m", "pip"]
    _run(
        [*pip, "install", "--no-input", "--disable-pip-version-check", "--only-binary", ":all:", *requirement.split()],
        f"Cannot install {requirement}",
        "Check the connection, and pip's proxy settings if your network has a proxy.",
    )


def run_module(channel: Channel, task: RunModule) -> None:
    os.environ.update(task.variables)
    _run([task.python, "-I", "-X", "utf8", "-m", task.module, *task.arguments], task.module, "")


def _run(command: list[str], failure: str, advice: str) -> None:
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        check=False,
    )
    if result.returncode:
        last_line = (result.stderr.strip() or f"exit code {result.returncode}").splitlines()[-1]
        raise WorkbenchError(f"{failure}: {last_line.removeprefix('ERROR: ').rstrip('.')}.", advice)
