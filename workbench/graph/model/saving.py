"""Write a model as a standard, self-contained ONNX file."""

import contextlib
import itertools
import os
from collections.abc import Iterable
from pathlib import Path

import onnx
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.base.files import StrPath, absolute, atomic_write
from workbench.base.input_log import logging_inputs
from workbench.graph.model.loading import DATA_FILES, load_model
from workbench.graph.model.weights import append_tensor, in_memory, is_large, on_disk, tensors, tensors_replaced

_SINGLE_FILE_BYTES = 32 * 2**20
_OWN_DATA_FILE = "workbench.data_file"
"""In a saved model's metadata: the name of the data file that was written with it."""


def save_model(model: ir.Model, destination: StrPath, *, keep: Iterable[Path] = ()) -> list[Path]:
    """Save the model, streaming weights of more than 32 MiB to a data file beside it. Returns the files written.

    The data file replaces none of `keep`, and no file but the one that was saved with the model that is replaced.
    """
    path = absolute(destination)
    large = [tensor for tensor in tensors(model) if is_large(tensor)]
    data_path = _data_path(path, model, keep) if sum(tensor.nbytes for tensor in large) > _SINGLE_FILE_BYTES else None
    data_writer = atomic_write(data_path) if data_path else contextlib.nullcontext()
    # The data file is put in place first, so the model never names a file that is not there.
    with atomic_write(path) as file, data_writer as data:

        def place(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
            if data_path and data and is_large(tensor):
                return on_disk(tensor, data_path.name, append_tensor(data, tensor))
            return in_memory(tensor)

        with tensors_replaced(model, place):
            proto = ir.to_proto(model)
        onnx.helper.set_model_props(proto, _properties(model, data_path))
        file.write(proto.SerializeToString())
        file.flush()  # a full disk must show before an earlier model's data file is replaced
    return [path, data_path] if data_path else [path]


def _properties(model: ir.Model, data_path: Path | None) -> dict[str, str]:
    properties = {key: value for key, value in model.metadata_props.items() if key != _OWN_DATA_FILE}
    if data_path:
        properties[_OWN_DATA_FILE] = data_path.name
    return properties


def _data_path(path: Path, model: ir.Model, keep: Iterable[Path]) -> Path:
    being_read = (tensor.path for tensor in tensors(model) if isinstance(tensor, ir.ExternalTensor))
    sources = {os.path.normcase(os.path.realpath(f)) for f in (*being_read, *model.meta.get(DATA_FILES, {}), *keep)}
    ours = _own_data_file(path)
    names = itertools.chain([f"{path.name}.data"], (f"{path.name}.{n}.data" for n in itertools.count(2)))
    free = (each for each in map(path.with_name, names) if each.name == ours or not os.path.lexists(each))
    return next(each for each in free if os.path.normcase(os.path.realpath(each)) not in sources)


def _own_data_file(path: Path) -> str | None:
    with contextlib.suppress(WorkbenchError), logging_inputs():
        return load_model(path).metadata_props.get(_OWN_DATA_FILE)
    return None
