"""The other files that a graph, a GenAI config, an index of weights or a list of modules names."""

import json
import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message

from workbench.base.errors import WorkbenchError
from workbench.graph.model.finding import GENAI_CONFIG
from workbench.graph.model.sentence_modules import MODULE_CONFIG, MODULE_WEIGHTS, MODULES, parse_modules
from workbench.graph.model.wire_format import SAME_FILE, strip_weights
from workbench.targets.compiled import CONTEXT_OP

INDEXES = ("model.safetensors.index.json", "pytorch_model.bin.index.json")

_LONGEST_PATH = 1024
_FILE_KEY = re.compile(r".*filename|external_data_file")
_FOLDER_KEY = re.compile(r".*(dir|cache|root|path)")
_AMD_DOMAINS = ("com.ryzenai", "com.amd")
_AMD_STATE = ("dd_metastate_", "cache/", ".cache/")


@dataclass(frozen=True)
class Reference:
    location: str
    """Relative to the folder of the file that names it."""
    is_required: bool = True
    """Otherwise it may be no path at all, and is taken only if the repository has it."""
    is_prefix: bool = False


def references(path: Path, name: str) -> list[Reference]:
    """`name` is the file's path in the repository."""
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        found = _in_model(path)
    elif suffix == ".xml":
        found = _in_openvino_graph(path)
    elif path.name == GENAI_CONFIG:
        found = _in_genai_config(_read_json(path, name))
    elif path.name in INDEXES:
        found = _in_index(_read_json(path, name), name)
    elif path.name == MODULES:
        found = _in_modules(path)
    else:
        return []
    return list(dict.fromkeys(found))


def _in_model(path: Path) -> Iterator[Reference]:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            pending: list[Message] = [onnx.ModelProto.FromString(strip_weights(data))]
    except (DecodeError, IndexError, RecursionError, ValueError):
        return  # No runtime reads it either, so no file would help. Opening it says what it is.
    # Every field is walked, since tensors also lie in attributes, subgraphs, functions and sparse tensors.
    while pending:
        message = pending.pop()
        if isinstance(message, onnx.TensorProto):
            yield from _in_tensor(message)
        elif not isinstance(message, onnx.ValueInfoProto):
            if isinstance(message, onnx.NodeProto):
                yield from _in_node(message)
            for field, value in message.ListFields():
                if field.message_type:
                    pending += [value] if isinstance(value, Message) else value


def _in_tensor(tensor: onnx.TensorProto) -> Iterator[Reference]:
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        location: str | bytes = {entry.key: entry.value for entry in tensor.external_data}.get("location", "")
        if location != SAME_FILE:
            # Protobuf gives bytes for a string that is not UTF-8.
            yield Reference(_as_path(location) if isinstance(location, bytes) else location)


def _in_node(node: onnx.NodeProto) -> Iterator[Reference]:
    if node.op_type == CONTEXT_OP:
        numbers = {attribute.name: attribute.i for attribute in node.attribute}
        if numbers.get("main_context", 1) and not numbers.get("embed_mode", 1):
            yield from (Reference(_as_path(each.s)) for each in node.attribute if each.name == "ep_cache_context")
    if node.domain not in ("", "ai.onnx"):
        yield from (Reference(_as_path(each.s), is_required=False) for each in node.attribute if each.s)
    if node.domain in _AMD_DOMAINS:
        # AMD's operators derive these names themselves.
        yield from (Reference(prefix, is_required=False, is_prefix=True) for prefix in _AMD_STATE)


def _as_path(text: bytes) -> str:
    return text[:_LONGEST_PATH].decode(errors="replace")


def _in_openvino_graph(path: Path) -> Iterator[Reference]:
    """OpenVINO reads a graph's constants from the file of the same stem."""
    yield Reference(f"{path.stem}.bin", is_required=b'type="Const"' in path.read_bytes())


def _in_genai_config(config: Any) -> Iterator[Reference]:
    pending = [("", config)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(key, each) for each in value]
        elif isinstance(value, str) and value:
            yield Reference(value, is_required=bool(_FILE_KEY.fullmatch(key)))
            if _FOLDER_KEY.fullmatch(key):
                yield Reference(f"{value}/", is_required=False, is_prefix=True)


def _in_index(index: Any, name: str) -> Iterator[Reference]:
    shards = index.get("weight_map") if isinstance(index, dict) else None
    if not (isinstance(shards, dict) and shards and all(isinstance(shard, str) for shard in shards.values())):
        raise _unreadable(name, "has no weight_map of file names")
    return map(Reference, shards.values())


def _in_modules(path: Path) -> Iterator[Reference]:
    """The first module is the transformer itself. Pickled weights are never loaded, so they stay where they are."""
    for module in parse_modules(path)[1:]:
        if module.has_own_folder:
            for name in (MODULE_CONFIG, MODULE_WEIGHTS):
                yield Reference(f"{module.path}/{name}", is_required=False)


def _read_json(path: Path, name: str) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise _unreadable(name, f"is not valid JSON ({error})") from error


def _unreadable(name: str, fault: str) -> WorkbenchError:
    return WorkbenchError(
        f"{name} {fault}, so the model's files are not known.", "Try another revision, or another copy of the model."
    )
