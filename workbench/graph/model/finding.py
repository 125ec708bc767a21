"""Turn the paths that users drop or type into the things to open."""

import os
import re
from pathlib import Path

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import StrPath, absolute, portable_name, shown
from workbench.base.limits import MAX_FOLDER_DEPTH, MAX_FOLDER_ENTRIES
from workbench.base.shell import quote

GENAI_CONFIG = "genai_config.json"
REPORT = "report.json"
PAGE = "report.html"
LOG = "compile.log"

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_HUB_ADDRESS = re.compile(r"(https?://)?(www\.)?(huggingface|hf)\.co/")
_BACKUP = re.compile(r".+\.backup-\d+")
_GENERIC_NAME = re.compile(r"onnx|models?|snapshots|blobs|main|[0-9a-f]{12,}|", re.IGNORECASE)


def is_genai_folder(path: Path) -> bool:
    return os.path.isdir(path) and any(entry.name.lower() == GENAI_CONFIG for entry in path.glob("*"))


def is_output(folder: Path) -> bool:
    return os.path.isfile(folder / REPORT) and os.path.isfile(folder / LOG)


def is_backup(folder: Path) -> bool:
    return bool(_BACKUP.fullmatch(folder.name))


def refuse_hub_id(text: str) -> None:
    """A download must be requested with `workbench get`."""
    owner, _, name = text.partition("/")
    is_id = (
        _HUB_ID.fullmatch(text)
        and not os.path.lexists(owner)
        and not name.lower().endswith((".onnx", ".onnxtxt", ".json"))
    )
    if is_id or _HUB_ADDRESS.match(text):
        raise WorkbenchError(
            f"{text} is not a local file or folder, and looks like a model on Hugging Face.",
            f"Download it first, with: workbench get {quote(text)} -o DIR",
        )


def find_sources(path: StrPath) -> list[Path]:
    """The model files and GenAI folders that a path stands for."""
    path = absolute(path)
    try:
        path.stat()
        if not path.is_dir():
            return [path.parent if path.name.lower() == GENAI_CONFIG else path]
    except OSError as error:
        raise file_error(error, f"open {shown(path)}") from error
    found, unreadable = _search(path)
    if unreadable and not found:
        raise unreadable[0]
    if not found:
        raise WorkbenchError(
            f"{shown(path)} holds no .onnx file and no {GENAI_CONFIG}, down to {MAX_FOLDER_DEPTH} levels.",
            "Choose the model's own folder. Weights in safetensors or GGUF must be exported to ONNX first.",
        )
    return found


def unreadable_subfolders(path: Path) -> list[WorkbenchError]:
    """An error for each that `find_sources` skips."""
    try:
        return _search(path)[1] if os.path.isdir(path) else []
    except WorkbenchError:
        return []


def _search(top: Path) -> tuple[list[Path], list[WorkbenchError]]:
    """The sources, and an error for each folder that cannot be read."""
    found: list[Path] = []
    unreadable: list[WorkbenchError] = []

    def skip(error: OSError) -> None:
        unreadable.append(file_error(error, f"open {shown(Path(error.filename))}"))

    entries = 0
    for name, subfolders, files in os.walk(top, onerror=skip):
        try:
            os.stat(os.path.join(name, os.curdir) if os.name == "posix" else name)  # it may only be listable
        except OSError as error:
            skip(error)
            subfolders.clear()
            continue
        folder, lowered = Path(name), {file.lower() for file in files}
        entries += len(subfolders) + len(files)
        if entries > MAX_FOLDER_ENTRIES:
            raise WorkbenchError(
                f"{shown(top)} holds more than the limit of {MAX_FOLDER_ENTRIES:,} files.",
                "Choose the model's own folder.",
            )
        is_earlier_output = folder != top and is_output(folder)
        if not is_earlier_output:
            # Text beside a model is more likely a snippet to join to it.
            suffix = ".onnx" if any(file.endswith(".onnx") for file in lowered) else ".onnxtxt"
            models = [folder / file for file in files if file.lower().endswith(suffix) and not file.startswith("._")]
            if GENAI_CONFIG in lowered:
                found.append(folder)
            else:
                found += sorted(models)
        descend = GENAI_CONFIG not in lowered and len(folder.relative_to(top).parts) < MAX_FOLDER_DEPTH
        visible = (sub for sub in subfolders if not sub.startswith(".") and not is_backup(folder / sub))
        subfolders[:] = sorted(visible) if descend else []
    return found, unreadable


def model_name(source: Path) -> str:
    """The file's stem or, where that is just `model`, the nearest folder name that is not generic."""
    is_folder = os.path.isdir(source)
    if not is_folder and source.stem.lower() != "model":
        return portable_name(source.stem)
    folders = [source, *source.parents] if is_folder else source.parents
    name = next((folder.name for folder in folders if not _GENERIC_NAME.fullmatch(folder.name)), "model")
    return portable_name(name.rpartition("--")[2] if name.startswith("models--") else name)
