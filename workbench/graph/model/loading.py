"""Open a model as a graph whose weights stay on disk."""

import logging
import mmap
import os
from pathlib import Path, PureWindowsPath

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import StrPath, absolute, format_bytes, shown
from workbench.base.input_log import log_input
from workbench.base.limits import MAX_NODES, MAX_SUBGRAPH_DEPTH
from workbench.graph.model.diagnosis import find_damage, refuse_foreign, root_cause, unreadable
from workbench.graph.model.naming import name_nodes
from workbench.graph.model.text import read_text_model
from workbench.graph.model.weights import on_disk, replace_tensors, store_strings_as_tensors
from workbench.graph.model.wire_format import SAME_FILE, strip_weights

DATA_FILES = "workbench.data_files"
"""Key in `model.meta`: each external data file's real path, with the location that the source gives it."""

_HEAD_BYTES = 64
_UNSUPPORTED = {
    "sparse": ("sparse tensors", "Export it with dense ones."),
    "map": ("a map among its values", "Export it with plain tensors: for scikit-learn, with the option zipmap=False."),
}

logging.getLogger("onnx_ir").addHandler(logging.NullHandler())  # its warnings repeat the errors raised here


def load_model(source: StrPath | bytes, *, data_folder: StrPath | None = None) -> ir.Model:
    """Read and check a model. Every node gets a unique name, and every tensor on disk an absolute, real path.

    `data_folder` is where a model given as bytes has its external data.
    """
    if isinstance(source, bytes):
        name, path, head = "The model", None, source[:_HEAD_BYTES]
        folder = absolute(data_folder) if data_folder is not None else None
        refuse_foreign(head, name)
    else:
        path = absolute(source)
        if path.suffix.lower() == ".onnxtxt":
            model = read_text_model(path)
            model.meta[DATA_FILES] = {}
            store_strings_as_tensors(model)
            return model
        name, folder = path.name, path.parent
        head, source = _read_without_weights(path)
    try:
        proto = onnx.ModelProto.FromString(source)
    except DecodeError as error:
        raise unreadable(head, name) from error
    if not (proto.graph.output and proto.opset_import):
        raise unreadable(head, name)
    _check_limits(proto.graph, name)
    try:
        model = ir.from_proto(proto)
        if damage := find_damage(model):
            raise _invalid(name, damage)
        _locate_weights(model, name, path, folder)
    except (ir.serde.SerdeError, TypeError, ValueError) as error:
        cause = root_cause(error)
        kind = str(cause).partition(" ")[0].lower()
        if isinstance(cause, NotImplementedError) and kind in _UNSUPPORTED:
            raise _unsupported(name, kind) from error
        raise _invalid(name, str(cause)[:300]) from error
    store_strings_as_tensors(model)
    name_nodes(model)
    return model


def _read_without_weights(path: Path) -> tuple[bytes, bytes]:
    log_input(path)
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            refuse_foreign(head, path.name)
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return head, strip_weights(data)
    except OSError as error:
        raise file_error(error, f"read {shown(path)}") from error
    except RecursionError as error:
        raise _too_deep(path.name) from error
    except (IndexError, ValueError) as error:
        raise unreadable(head, path.name) from error


def _check_limits(graph: onnx.GraphProto, name: str) -> None:
    count, level = 0, [graph]
    for _ in range(MAX_SUBGRAPH_DEPTH + 1):
        count += sum(len(graph.node) for graph in level)
        if count > MAX_NODES:
            raise WorkbenchError(f"{name} has more than the limit of {MAX_NODES:,} nodes.", "Export it in parts.")
        if any(graph.sparse_initializer for graph in level):
            raise _unsupported(name, "sparse")
        level = [a.g for graph in level for node in graph.node for a in node.attribute if a.HasField("g")]
    if level:
        raise _too_deep(name)


def _too_deep(name: str) -> WorkbenchError:
    return WorkbenchError(
        f"{name} nests subgraphs deeper than the limit of {MAX_SUBGRAPH_DEPTH}.", "Export it with less control flow."
    )


def _invalid(name: str, cause: str) -> WorkbenchError:
    return WorkbenchError(f"{name} is not a valid ONNX model: {cause.rstrip('.')}.", "Download or export it again.")


def _unsupported(name: str, kind: str) -> WorkbenchError:
    what, advice = _UNSUPPORTED[kind]
    return WorkbenchError(f"{name} has {what}, which this app cannot open and no NPU takes.", advice)


def _locate_weights(model: ir.Model, name: str, path: Path | None, folder: Path | None) -> None:
    real_model = Path(os.path.realpath(path)) if path else None
    files: dict[str, tuple[Path, int]] = {}

    def locate(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        if tensor.dtype == ir.DataType.UNDEFINED:
            raise ValueError(f"the tensor {tensor.name} has no type")
        if not isinstance(tensor, ir.ExternalTensor):
            return tensor
        if tensor.length and tensor.length < tensor.nbytes:  # the rest would be read from whatever follows it
            raise ValueError(f"{tensor.name} has {tensor.length:,} bytes, and its shape needs {tensor.nbytes:,}")
        location = os.fspath(tensor.location)
        if location not in files:
            in_model = real_model if location == SAME_FILE else None
            real = in_model or _find_data_file(location, name, folder, real_model)
            files[location] = real, real.stat().st_size
        real, size = files[location]
        offset = tensor.offset or 0
        if offset < 0 or offset + tensor.nbytes > size:
            raise WorkbenchError(
                f"The data file {name if location == SAME_FILE else location} is too short: it has "
                f"{format_bytes(size)}, and {tensor.name} ends at {format_bytes(offset + tensor.nbytes)}.",
                "Download or copy it again, together with the model.",
            )
        return on_disk(tensor, real, offset)

    replace_tensors(model, locate)
    model.meta[DATA_FILES] = {real: location for location, (real, _) in files.items() if location != SAME_FILE}


def _find_data_file(location: str, name: str, folder: Path | None, real_model: Path | None) -> Path:
    if folder is None:
        raise WorkbenchError(f"{name} keeps weights in {location}.", "Pass data_folder, the folder that holds it.")
    outside = WorkbenchError(
        f"{name} keeps weights outside its own folder, in {location}.",
        "The runtime refuses that. Save the model again with its data file beside it.",
    )
    relative = PureWindowsPath(location)  # reads both kinds of slash
    if relative.anchor or ".." in relative.parts or "\0" in location:
        raise outside
    named = folder.joinpath(*relative.parts)
    log_input(named)  # by this name, since a link's target may change
    real = Path(os.path.realpath(named))
    # In the Hugging Face cache, model and data are both links into one folder of blobs.
    homes = [Path(os.path.realpath(folder))]
    if real_model:
        homes.append(real_model.parent)
    if not any(real.is_relative_to(home) for home in homes):
        raise outside
    try:
        with real.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except FileNotFoundError as error:
        raise WorkbenchError(
            f"{name} keeps its weights in {location}, which is missing.",
            f"Put that file, spelt exactly so, into {shown(folder)}.",
        ) from error
    except OSError as error:
        raise file_error(error, f"read {location}") from error
    if head.startswith(b"version https://git-lfs"):
        refuse_foreign(head, location)
    return real
