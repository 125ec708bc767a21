"""Export PyTorch weights in an environment of their own, since the app's has no PyTorch."""

import re
import shutil
import threading
from pathlib import Path

from workbench.app.hub.exporters import export_command, exporter_for
from workbench.app.hub.repository import Repository
from workbench.base.errors import WorkbenchError
from workbench.worker.messages.providers import RunModule
from workbench.worker.process import Worker

_ABOUT_OWN_CODE = re.compile(r"trust_remote_code|custom code|does not recognize this architecture", re.IGNORECASE)
_SHOWN_CHARACTERS = 400


def export(repository: Repository, task: str, python: str, source: Path, output: Path, cancel: threading.Event) -> None:
    scratch = output.with_name("exporter-cache")
    module, arguments = export_command(task, source, output, scratch)
    # Everything is downloaded already, and a config must not lead the exporter to more.
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(scratch), "ORT_DISABLE_TELEMETRY": "1"}
    try:
        with Worker(cancel=cancel) as worker:
            worker.call(RunModule(python, module, arguments, offline))
    except WorkbenchError as error:
        raise _explained(repository, task, error.message.removeprefix(f"{module}: ")) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    if not any(output.glob("*.onnx")):
        raise _explained(repository, task, "it wrote no ONNX file")


def _explained(repository: Repository, task: str, words: str) -> WorkbenchError:
    if repository.has_own_code and _ABOUT_OWN_CODE.search(words):
        return WorkbenchError(
            f"{repository.id} needs its own Python code, which NPU Workbench never runs.",
            "Look for a copy in ONNX, or export it yourself if you trust that code.",
        )
    is_full = "No space left" in words or "not enough space" in words
    return WorkbenchError(
        f"Exporting {repository.id} as {task} with {exporter_for(task, repository.model_type).name} failed: "
        f"{' '.join(words.split())[:_SHOWN_CHARACTERS].rstrip('.')}.",
        "The disk is full. Free some space." if is_full else "Try another --task, or look for a copy in ONNX.",
    )
