"""The tensors that a model carries, wherever in the graph they sit."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
import onnx_ir as ir

from workbench.graph.model.wire_format import INLINE_BYTES

_ALIGNMENT = 64
_CHUNK_BYTES = 4 * 2**20

TensorMap = Callable[[ir.TensorProtocol], ir.TensorProtocol]


def tensors(model: ir.Model) -> list[ir.TensorProtocol]:
    """Initializers and tensor attributes, subgraphs and functions included."""
    found: list[ir.TensorProtocol] = []

    def collect(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        found.append(tensor)
        return tensor

    replace_tensors(model, collect)
    return found


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph itself, and every body in it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def replace_tensors(model: ir.Model, replace: TensorMap) -> None:
    for graph in model.graphs():
        for value in graph.initializers.values():
            if value.const_value is not None:
                value.const_value = replace(value.const_value)
    bodies: list[ir.Graph | ir.Function] = [model.graph, *model.functions.values()]
    for body in bodies:
        for node in body.all_nodes():
            for name, attribute in list(node.attributes.items()):
                if attribute.type != ir.AttributeType.TENSOR or attribute.is_ref():
                    continue
                replacement = replace(attribute.value)
                if replacement is not attribute.value:
                    node.attributes[name] = ir.AttrTensor(name, replacement)


@contextlib.contextmanager
def tensors_replaced(model: ir.Model, replace: TensorMap) -> Iterator[None]:
    """Swap the model's tensors while the block runs, as when it is serialised for another folder."""
    originals = iter(tensors(model))
    try:
        replace_tensors(model, replace)
        yield
    finally:
        replace_tensors(model, lambda _: next(originals))


def is_large(tensor: ir.TensorProtocol) -> bool:
    return tensor.dtype != ir.DataType.STRING and tensor.nbytes > INLINE_BYTES


def on_disk(tensor: ir.TensorProtocol, location: Path | str, offset: int) -> ir.ExternalTensor:
    """A tensor of the same name, type and shape whose bytes lie at `location`."""
    shape = ir.Shape(tensor.shape.numpy())
    return ir.ExternalTensor(location, offset, tensor.nbytes, tensor.dtype, shape=shape, name=tensor.name or "")


def in_memory(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
    """The tensor itself or, if it is on disk, a copy that keeps no file open."""
    if not isinstance(tensor, ir.ExternalTensor):
        return tensor
    with open(tensor.path, "rb") as file:
        file.seek(tensor.offset or 0)
        data = file.read(tensor.nbytes)
    proto = ir.serde.serialize_tensor(tensor)
    proto.ClearField("external_data")
    proto.ClearField("data_location")
    proto.raw_data = data
    return ir.serde.deserialize_tensor(proto)


def chunks_of(tensor: ir.TensorProtocol) -> Iterator[bytes]:
    """Its bytes. One that is on disk is never held whole."""
    if not isinstance(tensor, ir.ExternalTensor):
        yield tensor.tobytes()
        return
    with open(tensor.path, "rb") as file:
        file.seek(tensor.offset or 0)
        for start in range(0, tensor.nbytes, _CHUNK_BYTES):
            yield file.read(min(_CHUNK_BYTES, tensor.nbytes - start))


def rows_in_chunks(tensor: ir.TensorProtocol, count: int) -> Iterator[np.ndarray]:
    """A table's rows, `count` at a time and each flattened, with no file kept open."""
    width = tensor.size // tensor.shape.numpy()[0]
    for start in range(0, tensor.size, count * width):
        size = min(count * width, tensor.size - start)
        if isinstance(tensor, ir.ExternalTensor):
            offset = (tensor.offset or 0) + start * int(tensor.dtype.itemsize)
            yield np.fromfile(tensor.path, tensor.dtype.numpy(), size, offset=offset).reshape(-1, width)
        else:
            yield tensor.numpy().ravel()[start : start + size].reshape(-1, width)


def weightless_proto(model: ir.Model) -> onnx.ModelProto:
    """The model with small tensors inline and large ones pointing at a file that does not exist."""
    with tensors_replaced(model, lambda t: on_disk(t, "weights-not-loaded", 0) if is_large(t) else in_memory(t)):
        return ir.to_proto(model)


def append_tensor(file: BinaryIO, tensor: ir.TensorProtocol | Iterable[bytes]) -> int:
    """Stream a tensor, or its bytes in chunks, to the end of a data file. Returns its offset, which is aligned."""
    file.write(bytes(-file.tell() % _ALIGNMENT))
    offset = file.tell()
    if hasattr(tensor, "tofile"):
        tensor.tofile(file)
    elif isinstance(tensor, Iterable):
        file.writelines(tensor)
    else:
        file.write(tensor.tobytes())
    return offset


def store_strings_as_tensors(model: ir.Model) -> None:
    """WORKAROUND for onnx-ir, which cannot read a Constant's `value_string` or `value_strings` unless it is ASCII."""
    for graph in (model.graph, *(function.graph for function in model.functions.values())):
        for node in (each for each in graph.all_nodes() if each.op_type == "Constant"):
            for name in ("value_string", "value_strings"):
                if name in node.attributes and not node.attributes[name].is_ref():
                    texts = np.array(node.attributes.pop(name).value, object)
                    tensor = ir.serde.deserialize_tensor(onnx.numpy_helper.from_array(texts))
                    node.attributes["value"] = ir.AttrTensor("value", tensor)
