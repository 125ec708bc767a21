"""The modules with which sentence-transformers turns a transformer's token vectors into an embedding."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.files import portable_name, read_small
from workbench.graph.model.sentence_text import read_library_config, transformer_config_name
from workbench.graph.model.sidecar_configs import find_config, read_config

MODULES = "modules.json"
MODULE_CONFIG = "config.json"
MODULE_WEIGHTS = "model.safetensors"

_LIBRARY = "sentence_transformers."
_PLAIN_TRANSFORMER: dict[str, object] = {
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    "processing_kwargs": None,
    "query_length": None,
    "document_length": None,
    "query_expansion": None,
}
_PLAIN_TEXT = {"method": "forward", "method_output_name": "last_hidden_state"}


class Module(Struct, frozen=True):
    type: str
    path: str = ""

    @property
    def kind(self) -> str:
        """The library has moved its classes between packages, and kept their names. Another's class keeps its path."""
        return self.type.rpartition(".")[2] if self.type.startswith(_LIBRARY) else self.type

    @property
    def has_own_folder(self) -> bool:
        return all(part == portable_name(part) for part in self.path.split("/"))


class NotReproduced(WorkbenchError):
    def __init__(self, what: str, advice: str = "Export the whole model with its own library.") -> None:
        super().__init__(f"{what}, which NPU Workbench does not reproduce.", advice)


def parse_modules(path: Path) -> list[Module]:
    """Empty if the file is another program's."""
    try:
        modules = msgspec.json.decode(read_small(path), type=list[Module])
    except msgspec.ValidationError:
        return []
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise WorkbenchError(f"{path.name} is not valid JSON: {error}.", "Repair or remove that file.") from error
    return modules


def modules_after_transformer(folder: Path | None) -> tuple[Path, list[Module]] | None:
    """With the folder that their paths start from. None unless the model is a sentence-transformers embedder."""
    path = find_config(folder, MODULES)
    modules = parse_modules(path) if path else []
    if path is None or not modules or read_library_config(folder).is_reranker:
        return None
    first, *others = modules
    if first.kind != "Transformer":
        raise NotReproduced(f"{MODULES} starts with the module {first.kind[:80]}")
    if name := transformer_config_name(folder):
        _require_plain_transformer(read_config(folder, name), name)
    return path.parent, others


def _require_plain_transformer(config: dict[str, Any], name: str) -> None:
    for key, usual in _PLAIN_TRANSFORMER.items():
        if config.get(key) and config[key] != usual:
            raise NotReproduced(f"{name} sets {key} to {str(config[key])[:80]}")
    modalities = config.get("modality_config")
    if isinstance(modalities, dict):
        if "message" in modalities:
            raise NotReproduced(f"{name} has the modality message, so the text goes through a chat template")
        if modalities.get("text") != _PLAIN_TEXT:
            raise NotReproduced(f"{name} sets modality_config to {str(modalities)[:120]}")
