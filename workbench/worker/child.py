"""The child process's entry point. It is run as a script, possibly by a vendor's Python that lacks this package."""

import ctypes
import importlib
import importlib.util
import os
import signal
import sys
import traceback
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def _import_own_package() -> None:
    """Import `workbench` alone: putting its folder on the path would shadow the vendor's runtime with ours."""
    spec = importlib.util.spec_from_file_location("workbench", Path(__file__).parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules["workbench"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl+C means
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if sys.path[0] == os.path.dirname(__file__):
        del sys.path[0]
    _import_own_package()
    from workbench.base.errors import FileError, WorkbenchError, file_error
    from workbench.worker.architecture import declare_machine, native_machine
    from workbench.worker.channel import Channel

    declare_machine(native_machine())
    channel, own_folder = Channel(), os.getcwd()
    while True:
        mode, task = channel.receive()
        try:
            module, _, function = task.handler.rpartition(".")
            if "." not in module:
                module = f"workbench.worker.tasks.{module}"
            run = getattr(importlib.import_module(module), function)
            kind, body = "result", run(channel, task)
        except FileError as error:
            kind, body = "file_error", [error.message, error.advice]
        except WorkbenchError as error:
            kind, body = "refusal", [error.message, error.advice]
        except OSError as error:
            failure = file_error(error, f"use {error.filename or 'a file'}")
            kind, body = "file_error", [failure.message, failure.advice]
        except Exception as error:
            traceback.print_exc()
            kind, body = "error", str(error) or type(error).__name__
        os.chdir(own_folder)
        if mode == "call":
            channel.end_log()
            channel.send(kind, body)


if __name__ == "__main__":
    main()
