"""Create a model from nodes and arrays."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike

from workbench.base.errors import UsageError
from workbench.graph.model.checking import check_model
from workbench.graph.model.naming import name_nodes
from workbench.graph.model.text import DEFAULT_OPSET
from workbench.graph.model.weights import is_large, on_disk

TensorType = tuple[DTypeLike, Sequence[int | str]]


class Node:
    """One operator, as in `Node("Softmax", "scores", "probabilities", axis=-1)`.

    Inputs and outputs are names, and "" skips an optional one. Write another domain as in "com.microsoft.Gelu".
    """

    def __init__(
        self, op: str, inputs: str | Sequence[str], outputs: str | Sequence[str], /, name: str = "", **attributes: Any
    ) -> None:
        self.op = op
        self.inputs = _names(inputs)
        self.outputs = _names(outputs)
        self.name = name
        self.attributes = attributes


def create_model(
    nodes: Sequence[Node],
    inputs: Mapping[str, TensorType],
    outputs: Sequence[str] | Mapping[str, TensorType],
    initializers: Mapping[str, ArrayLike] | None = None,
    *,
    opset: int = DEFAULT_OPSET,
    name: str = "model",
) -> ir.Model:
    """Build and check a model. Types are written `("float32", ["batch", 64])`; the outputs' can be left to inference.

    Large arrays and `numpy.memmap` files are used where they lie, so leave them unchanged while the model is in use.
    """
    if not 7 <= opset <= onnx.defs.onnx_opset_version():
        raise UsageError(f"The opset cannot be {opset}.", f"Use one from 7 to {onnx.defs.onnx_opset_version()}.")
    if not outputs:
        raise UsageError("A model needs an output.", "Name at least one.")
    values: dict[str, ir.Value] = {}

    def define(name: str) -> ir.Value:
        if name in values:
            raise UsageError(f"{name} is defined twice.", "Give each input, initializer and result its own name.")
        return values.setdefault(name, ir.Value(name=name)) if name else ir.Value(name="")

    def read(name: str) -> ir.Value:
        return values.get(name) or ir.Value(name=name)  # the check explains what is undefined

    graph = ir.Graph([], [], nodes=[], name=name, opset_imports={"": opset})
    graph.inputs.extend(_typed(define(name), tensor_type) for name, tensor_type in inputs.items())
    for key, array in (initializers or {}).items():
        value = define(key)
        value.const_value = tensor = _tensor(key, array)
        value.dtype, value.shape = tensor.dtype, ir.Shape(tensor.shape.numpy())
        graph.register_initializer(value)
    for node in nodes:
        domain, _, op_type = node.op.rpartition(".")
        graph.opset_imports.setdefault(domain, 1)
        sources = [read(name) if name else None for name in node.inputs]
        results = list(map(define, node.outputs))
        graph.append(ir.Node(domain, op_type, sources, _attributes(node, opset), outputs=results, name=node.name))
    if isinstance(outputs, Mapping):
        graph.outputs.extend([_typed(read(key), tensor_type) for key, tensor_type in outputs.items()])
    else:
        graph.outputs.extend([read(key) for key in _names(outputs)])
    oldest = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)], True)
    model = ir.Model(graph, ir_version=max(oldest, 4), producer_name="NPU Workbench")
    name_nodes(model)
    check_model(model)
    return model


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _typed(value: ir.Value, tensor_type: TensorType) -> ir.Value:
    try:
        dtype, shape = tensor_type
        value.dtype, value.shape = ir.DataType.from_numpy(np.dtype(dtype)), ir.Shape(shape)
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"{tensor_type!r} is not a valid type for {value.name}.", 'Write it as in ("float32", ["batch", 64]).'
        ) from error
    return value


def _attributes(node: Node, opset: int) -> list[ir.Attr]:
    """Typed as the operator's definition says, so that `alpha=2` is a float."""
    defined = onnx.defs.get_schema(node.op, opset).attributes if onnx.defs.has(node.op, opset) else {}
    attributes = []
    for key, given in node.attributes.items():
        kind = ir.AttributeType(defined[key].type.value) if key in defined else None  # type: ignore[attr-defined]
        try:
            content = _tensor(key, given) if isinstance(given, np.ndarray) else given
            attributes.append(ir.convenience.convert_attribute(key, content, kind))
            ir.serde.serialize_attribute(attributes[-1])
        except (TypeError, ValueError, ir.serde.SerdeError) as error:
            wanted = f"Give {kind.name.lower()}." if kind else "Give a number, text, a list of those or an array."
            raise UsageError(f"The attribute {key} of {node.op} cannot be {given!r}.", wanted) from error
    return attributes


def _tensor(name: str, given: ArrayLike) -> ir.TensorProtocol:
    try:
        array = np.asanyarray(given)
        if array.dtype == np.float64 and not isinstance(given, np.ndarray | np.generic):
            array = array.astype(np.float32)  # Python's floats say nothing about precision
        tensor = ir.Tensor(array.astype(array.dtype.newbyteorder("="), copy=False), name=name)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} is not an array of numbers: {error}", "Give a numpy array.") from error
    if not is_large(tensor):
        return ir.Tensor(np.array(tensor.numpy()), name=name)
    place = _place_on_disk(array) if tensor.nbytes == array.nbytes else None
    return on_disk(tensor, *place) if place else tensor


def _place_on_disk(array: np.ndarray[Any, Any]) -> tuple[Path, int] | None:
    """The file and offset of a memory-mapped array whose bytes lie there as ONNX wants them."""
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if not isinstance(whole, np.memmap) or not whole.filename or not os.path.isfile(whole.filename):
        return None
    if whole.mode == "c" or not array.flags.c_contiguous or not array.dtype.isnative:  # "c" is copy-on-write
        return None
    whole.flush()
    # A slice repeats the offset of the whole, so its own comes from the addresses.
    return Path(os.path.realpath(str(whole.filename))), whole.offset + array.ctypes.data - whole.ctypes.data
