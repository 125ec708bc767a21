"""Tell a GenAI folder's own files from what merely lies in it. No model is opened for that."""

import contextlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.base.files import read_small
from workbench.base.limits import MAX_TEXT_BYTES
from workbench.genai.config.consent import native_libraries, without_file_writers
from workbench.genai.config.storage import config_file, read_config
from workbench.graph.model.finding import GENAI_CONFIG
from workbench.samples.labels import LABELS
from workbench.stages.handoff.sidecars import SIDECARS
from workbench.stages.handoff.vocabularies import TOKENIZER, VOCABULARIES, is_foreign_vocabulary

_TOKENIZER_MODULE = "tokenizer_module.json"
_FOUND_BY_NAME = {
    *SIDECARS,
    _TOKENIZER_MODULE,
    "chat_template.json",
    "audio_processor_config.json",
    "video_preprocessor_config.json",
} - {LABELS}
_LICENCE = re.compile(r"(licen[cs]e|notice)(\.md|\.txt)?")
_LEGAL_WORDS = re.compile(rb"copyright|licen[cs]|\(c\)|\xa9", re.IGNORECASE)
_ADAPTERS = ("*.onnx_adapter", "*/*.onnx_adapter")


def own_files(folder: Path) -> list[str]:
    """What the runtime reads besides the models, with the licence. Names are relative to the folder."""
    config = without_file_writers(read_config(config_file(folder)))
    nodes = [node for node in config.root.walk() if node.kind == "string"]
    names = {node.scalar for node in nodes if node.key.endswith(("_filename", "_file"))}
    names |= {node.scalar for node in native_libraries(config) if node.kind == "string"}
    names |= {path.relative_to(folder).as_posix() for pattern in _ADAPTERS for path in folder.glob(pattern)}
    for place in inside([".", *(node.scalar for node in nodes if node.key == "tokenizer_dir")]):
        own = [path.name for path in (folder / place).glob("*") if _is_own(path)]
        names |= {f"{place}/{name}" for name in (*own, *_vocabularies(folder / place / _TOKENIZER_MODULE))}
    return sorted(name for name in set(inside(names)) if os.path.isfile(folder / name))


def inside(names: Collection[str]) -> list[str]:
    """Those that cannot lead out of a folder, with forward slashes."""
    paths = map(PureWindowsPath, names)
    return [path.as_posix() for path in paths if not path.anchor and ".." not in path.parts]


def other_entries(folder: Path, own: Collection[str]) -> Iterator[str]:
    """A subfolder without any of `own` is one entry. Hidden entries are not worth naming."""
    homes = {PurePosixPath(), *(parent for name in own for parent in PurePosixPath(name).parents)}
    for home in sorted(homes):
        for path in sorted((folder / home).glob("[!.]*")):
            name = home / path.name
            if name not in homes and str(name) not in own and str(name).lower() != GENAI_CONFIG:
                yield f"{name}/" if os.path.isdir(path) else str(name)


def _is_own(path: Path) -> bool:
    """For a file that no config names. A user's file can be called vocab.txt or notice.txt too."""
    name = path.name.lower()
    if not os.path.isfile(path):
        return False
    if name in VOCABULARIES:
        return path.with_name(TOKENIZER).is_file() and not is_foreign_vocabulary(path)
    if not _LICENCE.fullmatch(name):
        return name in _FOUND_BY_NAME
    if name.startswith("notice"):
        with contextlib.suppress(OSError), path.open("rb") as file:
            return _LEGAL_WORDS.search(file.read(MAX_TEXT_BYTES)) is not None
    return True


def _vocabularies(module: Path) -> list[str]:
    """The files that a tokenizer of another format names."""
    if os.path.isfile(module):
        with contextlib.suppress(WorkbenchError, msgspec.DecodeError):
            settings = msgspec.json.decode(read_small(module), type=dict[str, object])
            return [value for key, value in settings.items() if key.endswith("_file") and isinstance(value, str)]
    return []
