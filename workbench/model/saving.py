"""Write a model as a standard, self-contained ONNX file."""

import contextlib
import itertools
import os
from pathlib import Path

import onnx_ir as ir

from workbench.files import StrPath, absolute, atomic_write
from workbench.model.loading import DATA_FILES
from workbench.model.weights import append_tensor, in_memory, is_large, on_disk, tensors, tensors_replaced

_SINGLE_FILE_BYTES = 32 * 2**20


def save_model(model: ir.Model, destination: StrPath) -> list[Path]:
    """Save the model, streaming weights of more than 32 MiB to a data file beside it. Returns the files written."""
    path = absolute(destination)
    large = [tensor for tensor in tensors(model) if is_large(tensor)]
    data_path = _data_path(path, model) if sum(tensor.nbytes for tensor in large) > _SINGLE_FILE_BYTES else None
    # The data file is put in place first, so the model never names a file that is not there.
    with atomic_write(path) as file, atomic_write(data_path) if data_path else contextlib.nullcontext() as data:

        def place(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
            if data_path and data and is_large(tensor):
                return on_disk(tensor, data_path.name, append_tensor(data, tensor))
            return in_memory(tensor)

        with tensors_replaced(model, place):
            file.write(ir.to_proto(model).SerializeToString())
        file.flush()  # a full disk must show before an earlier model's data file is replaced
    return [path, data_path] if data_path else [path]


def _data_path(path: Path, model: ir.Model) -> Path:
    """A name beside the model that is none of the source's files."""
    being_read = (tensor.path for tensor in tensors(model) if isinstance(tensor, ir.ExternalTensor))
    sources = {os.path.normcase(file) for file in {*being_read, *model.meta.get(DATA_FILES, {})}}
    names = itertools.chain([f"{path.name}.data"], (f"{path.name}.{n}.data" for n in itertools.count(2)))
    return next(p for p in map(path.with_name, names) if os.path.normcase(os.path.realpath(p)) not in sources)
