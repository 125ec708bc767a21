"""Hand a graph to the worker without copying the weights that are on disk already."""

import os
import secrets
from pathlib import Path

import onnx_ir as ir

from workbench.graph.model.weights import append_tensor, in_memory, is_large, on_disk, tensors, tensors_replaced
from workbench.stages.context import Context
from workbench.worker.messages.sessions import ModelFile

INLINE_IN_BODY_BYTES = 127
"""See control_flow.py."""

_INLINE_IN_MEMORY_BYTES = 16 * 2**20


def hand_over(context: Context, model: ir.Model, copy_to: Path | None = None) -> ModelFile:
    """The graph's file, and the one folder under which the runtime finds all its weights: `copy_to`, if given."""
    graph = (copy_to or context.scratch) / f"{secrets.token_hex(4)}.onnx"
    spill = graph.with_suffix(".data")
    in_bodies = {id(value.const_value) for body in model.graph.subgraphs() for value in body.initializers.values()}

    def stays_out(tensor: ir.TensorProtocol) -> bool:
        is_on_disk_in_body = isinstance(tensor, ir.ExternalTensor) and id(tensor) in in_bodies
        return is_large(tensor) or (is_on_disk_in_body and tensor.nbytes > INLINE_IN_BODY_BYTES)

    large = list(filter(stays_out, tensors(model)))
    paths = {tensor.path for tensor in large if isinstance(tensor, ir.ExternalTensor)}
    folders = set(map(os.path.dirname, paths))
    held = sum(tensor.nbytes for tensor in large if not isinstance(tensor, ir.ExternalTensor))
    spill_held = held > _INLINE_IN_MEMORY_BYTES
    if spill_held or not folders:
        folders.add(os.path.realpath(spill.parent))
    try:
        root, spill_all = Path(os.path.commonpath(list(folders))), False
    except ValueError:  # different drives
        root, spill_all = Path(os.path.realpath(spill.parent)), True
    # For a body's weights, the runtime refuses a file that has a second hard link.
    if copy_to or (in_bodies and any(os.stat(path).st_nlink > 1 for path in paths)):
        root, spill_all = Path(os.path.realpath(spill.parent)), True

    with spill.open("wb") as data:

        def place(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
            context.check_cancelled()
            if not stays_out(tensor):
                return in_memory(tensor)
            if isinstance(tensor, ir.ExternalTensor) and not spill_all:
                # With the system's own separator: Windows takes no "/" in the long form of a path.
                return on_disk(tensor, str(Path(tensor.path).relative_to(root)), tensor.offset or 0)
            if spill_held or spill_all:
                location = str(Path(os.path.realpath(spill)).relative_to(root))
                return on_disk(tensor, location, append_tensor(data, tensor))
            return tensor

        with tensors_replaced(model, place):
            graph.write_bytes(ir.to_proto(model).SerializeToString())
    return ModelFile(graph, root)
