"""Put a prompt to a folder that generates text, compiled or not."""

import contextlib
import threading
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import StrPath, absolute
from workbench.graph.model.finding import is_genai_folder, is_output
from workbench.graph.model.sidecar_configs import find_config
from workbench.plans.chat.conversation import Conversation
from workbench.plans.chat.folder_index import holds_folders
from workbench.plans.reply import DEFAULT_MAX_TOKENS, Answerer, TextListener
from workbench.plans.seq2seq.export import find_export, is_encoder_decoder
from workbench.plans.seq2seq.manifest import MANIFEST
from workbench.targets.registry import TARGETS
from workbench.targets.status import own_chip


def open_answerer(folder: StrPath, *, system: str | None = None, allow_native_code: bool = False) -> Answerer:
    """What runs this kind of folder."""
    path = absolute(folder)
    if holds_folders(path):
        return Conversation(path, system=system, allow_native_code=allow_native_code)
    chips = [chip for target in TARGETS.values() for chip in target.members if (path / chip.id).is_dir()]
    if chips and not (path / MANIFEST).is_file():
        chosen = next((chip for chip in chips if chip == own_chip(chip.backend)), chips[0])
        folder = path = path / chosen.id
    if _is_pipeline(path):
        from workbench.plans.seq2seq.asking import PipelineAnswerer  # it loads ONNX

        return PipelineAnswerer(path, system=system)
    return Conversation(folder, system=system, allow_native_code=allow_native_code)


def _is_pipeline(path: Path) -> bool:
    """A compiled one, or an export that one could be made from."""
    if (path / MANIFEST).is_file() or is_encoder_decoder(path):
        return True
    if is_genai_folder(path) or is_output(path) or not (path.is_dir() or path.suffix.lower() == ".onnx"):
        return False
    with contextlib.suppress(WorkbenchError):
        return find_config(find_export(path).folder, "config.json") is not None
    return False


def ask(
    folder: StrPath,
    prompt: str | None = None,
    *,
    system: str | None = None,
    audio: StrPath | None = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    allow_native_code: bool = False,
    on_text: TextListener | None = None,
    cancel: threading.Event | None = None,
) -> str:
    """One reply. A GenAI folder gives it under its own search options, and through its chat template if it has one.

    `on_text` gets each token's text as it is made. Setting `cancel` ends the runtime and raises Cancelled.
    """
    with open_answerer(folder, system=system, allow_native_code=allow_native_code) as answerer:
        return answerer.ask(prompt, audio=audio, max_tokens=max_tokens, on_text=on_text, cancel=cancel).text
