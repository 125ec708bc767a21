"""Mask constants such as the lowest float32, which half precision cannot hold."""

from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from workbench.model.weights import in_memory, is_large
from workbench.transforms.attention_operators import ATTENTION_OPERATORS
from workbench.transforms.builder import Builder
from workbench.transforms.fit.attention import MASKED
from workbench.transforms.fit.rewrite import Outputs, Rewrite
from workbench.transforms.values import operator, reach, stored_tensor

_READERS = ("Add", "Cast", "CastLike", "Equal", "Expand", "Max", "Mul", "Trilu", "Where")
_ON_THE_WAY = {
    *_READERS,
    *("And", "Concat", "Div", "Flatten", "Gather", "Identity", "Min", "Not", "Or", "Pad", "Reshape", "ScatterND"),
    *("Slice", "Squeeze", "Sub", "Tile", "Transpose", "Unsqueeze", "ReduceMax", "ReduceMin", "ReduceSum", "Greater"),
}


def _is_too_low(tensor: ir.TensorProtocol | None) -> bool:
    if tensor is None or not tensor.dtype.is_floating_point() or is_large(tensor):
        return False
    return bool((in_memory(tensor).numpy() < 2 * MASKED).any())


def _raised(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
    content = in_memory(tensor).numpy()
    return ir.tensor(np.where(content < 2 * MASKED, MASKED, content).astype(content.dtype))


def _ends_in_softmax(node: ir.Node) -> bool:
    """Whether the node's result matters only as a weight of zero. Elsewhere the constant's own value may count."""

    def onward(value: ir.Value) -> Iterator[ir.Value]:
        return (reader.outputs[0] for reader in value.consumers() if reader.op_type in _ON_THE_WAY)

    values = reach(node.outputs, onward)
    ends = {reader for value in values for reader in value.consumers() if reader.op_type not in {*_ON_THE_WAY, "Shape"}}
    is_hidden = bool(ends) and not any(value.is_graph_output() for value in values)
    return is_hidden and all(end.op_type == "Softmax" or operator(end) in ATTENTION_OPERATORS for end in ends)


def _applies(node: ir.Node) -> bool:
    tensors = [node.attributes.get_tensor("value"), *(stored_tensor(value) for value in node.inputs if value)]
    return any(map(_is_too_low, tensors)) and _ends_in_softmax(node)


def _build(build: Builder, node: ir.Node) -> Outputs:
    if (filling := node.attributes.get_tensor("value")) is not None:
        node.attributes["value"] = ir.AttrTensor("value", _raised(filling))
    for index, value in enumerate(node.inputs):
        if value and (tensor := stored_tensor(value)) is not None and _is_too_low(tensor):
            node.replace_input_with(index, build.constant(_raised(tensor).numpy(), tensor.dtype))
    return None


REWRITE = Rewrite(
    f"Mask constant raised to {MASKED:.0f}, which half precision holds",
    {("", op_type) for op_type in (*_READERS, "ConstantOfShape")},
    _build,
    _applies,
    needs_shapes=False,
)
