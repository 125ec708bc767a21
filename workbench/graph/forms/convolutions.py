"""Forms of convolutions. An NPU works on tiles of rows, columns and channels, and is slow where it cannot fill them."""

import math

import numpy as np
import onnx_ir as ir

from workbench.graph.forms.projections import is_weight
from workbench.graph.model.weights import in_memory
from workbench.graph.rewrites.rewrite import FLOATS, Needless, Outputs, required, scalar, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.surgery import replace_value
from workbench.graph.transforms.values import operand, stored_tensor

_POINTWISE = (
    *("Add", "Sub", "Mul", "Div", "Pow", "Erf", "Tanh", "Sigmoid", "Gelu", "Relu", "LeakyRelu", "Elu"),
    *("HardSigmoid", "HardSwish"),
)
_ROWS = 8
"""As many as a tile has."""
_LEAST_LENGTH = 96
_FEW_CHANNELS = 8


def _explicit(node: ir.Node, rank: int) -> tuple[list[int], list[int], list[int]]:
    """Its strides, dilations and pads."""
    typed(required(node, 0), FLOATS)
    is_explicit = node.attributes.get_string("auto_pad", "NOTSET") in ("NOTSET", "VALID")
    if len(sizes(required(node, 0))) != rank + 2 or not is_explicit or not is_weight(operand(node, 1)):
        raise Needless
    get = node.attributes.get_ints
    return list(get("strides", [1] * rank)), list(get("dilations", [1] * rank)), list(get("pads", [0] * 2 * rank))


def _activation(node: ir.Node) -> list[ir.Node]:
    """The pointwise nodes that follow it, as far as they end in one value."""
    values, chain, length = {node.outputs[0]}, [], 0
    readers = list(node.outputs[0].consumers())

    def is_ready(reader: ir.Node) -> bool:
        is_pointwise = reader.op_type in _POINTWISE and reader.graph is node.graph and not kept(reader)
        has_operands = all(each in values or scalar(each) is not None for each in reader.inputs)
        return is_pointwise and has_operands and sizes(reader.outputs[0]) == sizes(node.outputs[0])

    while not any(value.is_graph_output() for value in values) and (ready := next(filter(is_ready, readers), None)):
        chain.append(ready)
        values.add(ready.outputs[0])
        readers = [each for each in readers if each is not ready]
        if not readers:
            length = len(chain)
        readers += [each for each in ready.outputs[0].consumers() if each not in readers]
    return chain[:length]


def _in_rows(build: NodeBuilder, node: ir.Node) -> Outputs:
    """The sequence is cut into overlapping rows, and the activation runs on those too."""
    [stride], [dilation], [left, _] = _explicit(node, 1)
    data, weight = required(node, 0), required(node, 1)
    (batch, channels, length), (_, features, steps) = sizes(data), sizes(node.outputs[0])
    width, span = math.ceil(steps / _ROWS), (sizes(weight)[2] - 1) * dilation + 1
    if steps < _LEAST_LENGTH or span > width * stride:
        raise Needless
    row_length = (width - 1) * stride + span
    right = max((_ROWS - 1) * width * stride + row_length - length - left, 0)
    sequence = build.transpose(data, 0, 2, 1)
    if left or right:
        sequence = build.op("Pad", sequence, build.constant([0, left, 0, 0, right, 0]))
    starts = (row * width * stride for row in range(_ROWS))
    cuts = [build.slice(sequence, 1, start, start + row_length) for start in starts]
    grid = build.transpose(build.concat([build.reshape(each, batch, 1, -1, channels) for each in cuts], 1), 0, 3, 1, 2)
    settings = {"strides": [1, stride], "dilations": [1, dilation], "group": node.attributes.get_int("group", 1)}
    bias = filter(None, [operand(node, 2)])
    last = node.outputs[0]
    made = {last: build.op("Conv", grid, build.unsqueeze(weight, 2), *bias, **settings)}
    for step in _activation(node):
        build, last = NodeBuilder(build.context, step), step.outputs[0]
        made[last] = build.copy(step, [each and made.get(each, each) for each in step.inputs])
    result = build.reshape(build.transpose(made[last], 0, 2, 3, 1), batch, _ROWS * width, features)
    if _ROWS * width > steps:
        result = build.slice(result, 1, 0, steps)
    replace_value(last, build.transpose(result, 0, 2, 1), build.context.names)
    return None


def _space_to_depth(build: NodeBuilder, node: ir.Node) -> Outputs:
    """Each 2 × 2 pixels become one with four times the channels, and the stride becomes 1."""
    strides, dilations, pads = _explicit(node, 2)
    data, tensor = required(node, 0), stored_tensor(required(node, 1))
    _, channels, *extents = sizes(data)
    is_plain = strides == [2, 2] and dilations == [1, 1] and node.attributes.get_int("group", 1) == 1
    if tensor is None or not is_plain or channels > _FEW_CHANNELS or any(each % 2 for each in extents):
        raise Needless
    kernel = in_memory(tensor).numpy()
    # Zeros make each window start and end on an even pixel.
    zeros = [(pad % 2, (pad + size) % 2) for pad, size in zip(pads[:2], kernel.shape[2:], strict=True)]
    kernel = np.pad(kernel, [(0, 0), (0, 0), *zeros])
    features, _, height, width = kernel.shape
    folded = kernel.reshape(features, channels, height // 2, 2, width // 2, 2).transpose(0, 3, 5, 1, 2, 4)
    before = [math.ceil(pad / 2) for pad in pads[:2]]
    axes = zip(sizes(node.outputs[0])[2:], (height, width), extents, before, strict=True)
    after = [steps - 1 + (size - extent) // 2 - pad for steps, size, extent, pad in axes]
    if min(after) < 0:
        raise Needless
    weight = build.constant(folded.reshape(features, 4 * channels, height // 2, width // 2), tensor.dtype)
    bias = filter(None, [operand(node, 2)])
    return [build.op("Conv", build.op("SpaceToDepth", data, blocksize=2), weight, *bias, pads=before + after)]


IN_ROWS = standard_rewrite("1-D convolutions computed in rows", {"Conv"}, _in_rows, oldest_opset=11)
SPACE_TO_DEPTH = standard_rewrite("A strided first convolution computed on folded pixels", {"Conv"}, _space_to_depth)
