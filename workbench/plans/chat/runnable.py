"""Say that a GenAI folder cannot run, and why, before the runtime fails or crashes on it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.base.shell import quote
from workbench.genai.config.checks.finding import Fault
from workbench.genai.config.checks.runnable import cache_sizes, check_cache, check_tokenizer
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.parts import list_parts
from workbench.genai.config.sections import DECODER, find_sections
from workbench.targets.backend import Backend, Build, Emulator
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import BACKENDS
from workbench.worker.messages.providers import SurveyProvider
from workbench.worker.process import Worker


class SharedInEmulator(WorkbenchError):
    def __init__(self, folder: Path, emulator: Emulator) -> None:
        super().__init__(
            f"The graphs of {folder.name} share their weights, and {emulator.label} would crash on that.",
            f"Run it on {emulator.chips}, or try an unshared copy here: compile it again with --no-share-weights.",
        )
        self.chips = emulator.chips
        self.folder = folder


def require_runnable(folder: Path, config: ConfigText) -> None:
    """For a folder that is about to be packaged."""
    from workbench.graph.model.loading import load_model  # onnx is slow to import

    for part in list_parts(folder):
        if part.section == DECODER:
            _refuse(
                folder,
                check_cache(config, cache_sizes(load_model(part.path))),
                f"To correct it, run: workbench config fix {quote(shown(folder))}",
            )
            require_tokenizer(folder)


def require_tokenizer(folder: Path) -> None:
    _refuse(folder, check_tokenizer(folder))


def runs_in_emulator(worker: Worker, folder: Path, config: ConfigText) -> bool:
    """Raises if the folder needs a chip that is neither here nor emulated, or cannot be emulated."""
    sections = find_sections(config).values()
    for backend in BACKENDS.values():
        name = backend.genai_name
        if name and backend.emulator and any(each.provider(name) is not None for each in sections):
            provider = TargetChoice(backend.targets()[0]).provider(folder)
            runs_on, chips = worker.call(SurveyProvider(provider, required=True)).runs_on, backend.emulator.chips
            if runs_on is None:
                raise WorkbenchError(
                    f"{folder.name} runs on {chips}, and this PC has neither that nor its emulator.",
                    f"Copy it to {chips}, or ask the folder that it was made from.",
                )
            if runs_on == "emulator":
                require_emulable(backend, folder)
            return runs_on == "emulator"
    return False


def require_emulable(backend: Backend, folder: Path) -> None:
    emulator = backend.emulator
    if emulator and emulator.refusal(Build(shared_binary=_shares_binaries(folder))):
        raise SharedInEmulator(folder, emulator)


def _shares_binaries(folder: Path) -> bool:
    """Whether two of its models name one context binary."""
    from workbench.graph.model.loading import load_model
    from workbench.targets.compiled import context_binaries

    files = {part.path for part in list_parts(folder)}
    named = Counter(path.parent / name for path in files for name in context_binaries(load_model(path)))
    return any(count > 1 for count in named.values())


def _refuse(folder: Path, faults: Iterable[Fault], advice: str = "") -> None:
    if reasons := " ".join(fault.message for fault in faults):
        raise WorkbenchError(f"{folder.name} cannot run. {reasons}", advice)
