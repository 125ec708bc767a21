"""Find the Python and the plugin with which GenAI runs a folder for a provider that the app does not bring."""

import threading
from pathlib import Path
from typing import NamedTuple

from workbench.base.errors import WorkbenchError
from workbench.base.shell import quote
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import find_sections
from workbench.targets.choice import TargetChoice, remembered
from workbench.targets.registry import BACKENDS
from workbench.targets.status import read_status
from workbench.worker.messages.genai import FindRefusal, GenAIPlugin
from workbench.worker.messages.providers import Survey, SurveyProvider
from workbench.worker.process import TaskFailed, Worker, WorkerDied


class Runtime(NamedTuple):
    """The defaults are the app's own."""

    python: str | None = None
    plugin: GenAIPlugin | None = None


def runtime_of(choice: TargetChoice, found: Survey) -> Runtime:
    if not found.origin or found.origin.kind == "built_in":
        return Runtime(choice.setup.python)
    provider = choice.provider()
    return Runtime(choice.setup.python, GenAIPlugin(provider.name, provider.module, provider.library))


def obstacle_in(choice: TargetChoice, found: Survey, cancel: threading.Event | None) -> WorkbenchError | None:
    """Why that Python cannot generate with its provider, if it cannot."""
    layout, python = choice.backend.stateful_layout, choice.setup.python
    reason = layout.obstacle(choice.device_kind, found) if layout else ""
    if reason:
        return WorkbenchError(reason, f"Use the plugin, {choice.backend.package}.")
    if python is None:
        return None
    try:
        with Worker(python, cancel) as worker:
            worker.call(FindRefusal("{}"))
    except (TaskFailed, WorkerDied) as error:
        return WorkbenchError(
            f"{python} cannot import ONNX Runtime GenAI: {error.message.rstrip('.')}.",
            f"Install a release that suits ONNX Runtime {found.versions['onnxruntime']}, and keep that runtime: "
            f"{quote(python)} -m pip install --no-deps onnxruntime-genai==VERSION",
        )
    return None


def find_runtime(folder: Path, config: ConfigText, cancel: threading.Event | None) -> Runtime:
    """By what is remembered for the target. Raises WorkbenchError if this machine cannot run the folder."""
    choice = _choice_for(config)
    if choice is None:
        return Runtime()
    # A process of its own, since GenAI's runtime and Python's would share the provider's library.
    with Worker(choice.setup.python, cancel) as worker:
        found = worker.call(SurveyProvider(choice.provider()))
    if not choice.options:  # the config names no device, so GenAI chooses one, and says if it cannot
        return runtime_of(choice, found)
    needs = f"{folder.name} runs through {choice.target.provider}, on its {choice.device_kind} device."
    if found.problem:
        status = read_status(choice, lambda _: found)
        raise WorkbenchError(f"{needs} {status.reason}", status.advice)
    if not found.runs_on:
        raise WorkbenchError(
            f"{needs} This PC has no {choice.target.label}, and there is no emulator.",
            "Copy it to such a PC, or ask the folder that it was made from.",
        )
    if error := obstacle_in(choice, found, cancel):
        raise error
    return runtime_of(choice, found)


def _choice_for(config: ConfigText) -> TargetChoice | None:
    """Of the config's options, only the device counts here."""
    for backend in (each for each in BACKENDS.values() if each.stateful_layout):
        target = backend.targets()[0]
        key = TargetChoice(target).provider().device_option or ""
        for section in find_sections(config).values():
            options = section.provider(backend.genai_name or "")
            if options is not None:
                device = {key: str(options[key])} if key in options else {}
                return TargetChoice(target, device, remembered(target.id))
    return None
