"""Mask constants such as the lowest float32, which half precision cannot hold."""

from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import in_memory, is_large
from workbench.graph.rewrites.attention import MASKED, nan_guards, sees_nothing
from workbench.graph.rewrites.rewrite import Outputs, Rewrite, required
from workbench.graph.transforms.attention_operators import ATTENTION_OPERATORS
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import operator, reach, stored_tensor

READERS = ("Add", "Cast", "CastLike", "Equal", "Expand", "Max", "Mul", "Trilu", "Where")
_ON_THE_WAY = {
    *READERS,
    *("And", "Concat", "Div", "Flatten", "Gather", "Identity", "Min", "Not", "Or", "Pad", "Reshape", "ScatterND"),
    *("Slice", "Squeeze", "Sub", "Tile", "Transpose", "Unsqueeze", "ReduceMax", "ReduceMin", "ReduceSum", "Greater"),
}


def _is_too_low(tensor: ir.TensorProtocol) -> bool:
    if not tensor.dtype.is_floating_point() or is_large(tensor):
        return False
    return bool((in_memory(tensor).numpy() < 2 * MASKED).any())


def _raised(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
    content = in_memory(tensor).numpy()
    return ir.tensor(np.where(content < 2 * MASKED, MASKED, content).astype(content.dtype))


def softmaxes_after(node: ir.Node) -> list[ir.Node]:
    """Where the node's result ends, if it matters only as a weight of zero. Elsewhere its own value may count."""

    def onward(value: ir.Value) -> Iterator[ir.Value]:
        return (reader.outputs[0] for reader in value.consumers() if reader.op_type in _ON_THE_WAY)

    values = reach(node.outputs, onward)
    readers = dict.fromkeys(reader for value in values for reader in value.consumers())
    ends = [reader for reader in readers if reader.op_type not in _ON_THE_WAY and reader.op_type != "Shape"]
    is_mask = all(end.op_type == "Softmax" or operator(end) in ATTENTION_OPERATORS for end in ends)
    return ends if is_mask and not any(value.is_graph_output() for value in values) else []


def _too_low(node: ir.Node) -> list[ir.TensorProtocol]:
    tensors = [node.attributes.get_tensor("value"), *(stored_tensor(value) for value in node.inputs if value)]
    return [tensor for tensor in tensors if tensor is not None and _is_too_low(tensor)]


def _applies(node: ir.Node) -> bool:
    return bool(_too_low(node) and softmaxes_after(node))


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    for tensor in _too_low(node):
        if np.isneginf(in_memory(tensor).numpy()).any():
            for softmax in softmaxes_after(node):
                _keep_guard(NodeBuilder(build.context, softmax), softmax, tensor.dtype)
    if (filling := node.attributes.get_tensor("value")) is not None:
        node.attributes["value"] = ir.AttrTensor("value", _raised(filling))
    for index, value in enumerate(node.inputs):
        stored = stored_tensor(value) if value else None
        if stored is not None and _is_too_low(stored):
            node.replace_input_with(index, build.constant(_raised(stored).numpy(), stored.dtype))
    return None


def _keep_guard(build: NodeBuilder, softmax: ir.Node, dtype: ir.DataType) -> None:
    """PyTorch zeroes the NaN of a query whose keys are all at -inf. With a finite mask, test the scores instead."""
    if softmax.op_type != "Softmax" or softmax.attributes.get_int("axis") != -1:
        return
    scores = required(softmax, 0)
    for guard in nan_guards(softmax.outputs[0]):
        guard.replace_input_with(0, sees_nothing(build, build.cast(scores, dtype), dtype))


REWRITE = Rewrite(
    f"Mask constant raised to {MASKED:.0f}, which half precision holds",
    {("", op_type) for op_type in (*READERS, "ConstantOfShape")},
    _build,
    _applies,
    needs_shapes=False,
)
