"""Give a float decoder 16-bit activations and integer weights, as QuantizeLinear and DequantizeLinear nodes."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.on_cpu import Kept, keep_on_cpu, kept
from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.surgery import Names, remove_dead
from workbench.graph.transforms.values import MICROSOFT, Array, is_used, made_by, operator, stored_tensor
from workbench.plans.chat.decoder import ATTENTION
from workbench.plans.chat.quantizing.products import FLOAT, initializer, is_product, read, replace_node

_MARGIN = 2.0
"""Other text goes beyond the calibrated range, and a clipped value does far more harm than one lost bit."""
_MOST_NOISE = 0.025
"""Of a typical token's size. A tensor whose steps would add more stays in float."""
_STEPS = 2**16 - 1
_BIAS_STEPS = 2**24
_FIRST_WITH_16_BITS = 21
_NORMS = ("SimplifiedLayerNormalization", "RMSNormalization", "LayerNormalization")
_OPERATORS = {("", op) for op in ("Add", "Sub", "Mul", "Sigmoid", "Tanh", "Gelu", "Relu", "Reshape", *_NORMS)}
_OPERATORS |= {(MICROSOFT, "Gelu")}
_FIXED = {"Sigmoid": (2.0**-16, 0), "Tanh": (2.0**-15, 2**15)}
"""The NPU gives these results in no other steps."""
_BESIDE_ATTENTION = Kept("attention", "It converts for attention, so that only 16 bits pass to and from the NPU.")


class Range(NamedTuple):
    low: float
    high: float
    typical: float
    """The root mean square of a typical token."""

    @property
    def steps(self) -> tuple[float, int]:
        """The scale and the zero point."""
        reach = max(-self.low, self.high) / 8  # a side that calibration hardly saw may still be reached
        return _steps(min(self.low, -reach) * _MARGIN, max(self.high, reach) * _MARGIN)

    @property
    def is_too_wide(self) -> bool:
        return bool(self.steps[0] / np.sqrt(12) > _MOST_NOISE * self.typical > 0)


def may_be_integer(node: ir.Node) -> bool:
    if kept(node) or any(map(is_used, node.outputs[1:])):
        return False
    return is_product(node) or operator(node) in _OPERATORS


def integer_nodes(model: ir.Model, ranges: Mapping[str, Range]) -> list[ir.Node]:
    """Products and norms begin a run of them. An operator between float ones stays in float: converting costs more."""
    found: dict[ir.Node, None] = {}
    for node in filter(may_be_integer, model.graph):
        activations = [value for value in _operands(node) if stored_tensor(value) is None]
        known = [ranges.get(value.name or "") for value in (*activations, node.outputs[0])]
        is_fed = any(value.producer() in found for value in activations)
        begins = is_product(node) or node.op_type in _NORMS
        if (is_fed or begins) and all(each and not each.is_too_wide for each in known):
            found[node] = None
    return list(found)


def in_blocks(model: ir.Model, node: ir.Node, packed: ir.TensorProtocol, scales: ir.TensorProtocol) -> ir.Node:
    """Replace a product by one with these 4-bit weights."""
    width, blocks, half = packed.shape.numpy()
    weights = [initializer(model, f"{node.name}/{name}", each) for name, each in (("int4", packed), ("scales", scales))]
    matrix = node.inputs[1]
    sizes = {"K": blocks * half * 2, "N": width, "bits": 4, "block_size": half * 2}
    new = replace_node(node, MICROSOFT, "MatMulNBits", [node.inputs[0], *weights], **sizes)
    if matrix and matrix.is_initializer() and not is_used(matrix):
        del model.graph.initializers[matrix.name or ""]
    return new


def per_output(model: ir.Model, node: ir.Node, numbers: ir.TensorProtocol, scales: ir.TensorProtocol) -> ir.Node:
    """Give a product these 8-bit weights."""
    zeros = ir.tensor(np.zeros(scales.size, np.int8))
    parts = {"int8": numbers, "scales": scales, "zeros": zeros}
    inputs = [initializer(model, f"{node.name}/{name}", each) for name, each in parts.items()]
    matrix = ir.val(f"{node.name}/dequantized", FLOAT, numbers.shape.numpy())
    weights = ir.node("DequantizeLinear", inputs, {"axis": 1}, outputs=[matrix], name=f"{node.name}/DequantizeLinear")
    mark_origin([weights], node)
    node.prepend(weights)
    node.replace_input_with(1, matrix)
    return node


def quantize_activations(model: ir.Model, nodes: Collection[ir.Node], ranges: Mapping[str, Range]) -> None:
    """Each tensor that these nodes read or write is held in 16 bits, and each reader dequantizes it for itself."""
    pairs, steps = _Pairs(model), dict[ir.Value, tuple[float, int]]()
    for node in nodes:
        for value in _operands(node):
            if stored_tensor(value) is None:
                steps.setdefault(value, ranges[value.name or ""].steps)
        result, source = node.outputs[0], _operands(node)[0]
        moved = steps.get(source) if node.op_type == "Reshape" else None
        steps[result] = moved or _FIXED.get(node.op_type) or ranges[result.name or ""].steps
        pairs.quantize_constants(node)
    chosen = set(nodes)
    for value, (scale, zero) in steps.items():
        pairs.hold(value, scale, zero, chosen)
    remove_dead(model.graph)


def _operands(node: ir.Node) -> list[ir.Value]:
    """Without a product's weights and a Reshape's shape."""
    count = 1 if node.op_type in ("MatMul", "MatMulNBits", "Reshape") else None
    return [value for value in node.inputs[:count] if value]


def _steps(low: float, high: float) -> tuple[float, int]:
    scale = max((high - low) / _STEPS, 1e-12)
    return scale, round(-low / scale)


def _held_constant(values: Array, node: ir.Node, index: int) -> tuple[Array, np.float32, np.generic]:
    """The integers, the scale and the zero point of that input."""
    largest = max(float(np.abs(values).max()), 1e-12)
    if node.op_type == "LayerNormalization" and index == 2:
        # The usual scale, the product of the other two, is so fine that the bias would overflow.
        return np.rint(values / largest * _BIAS_STEPS).astype(np.int32), np.float32(largest / _BIAS_STEPS), np.int32(0)
    scale, zero = _steps(min(float(values.min()), 0), max(float(values.max()), 0))
    if node.op_type == "LayerNormalization":  # the compiler takes its 16-bit weights only if they are symmetric
        scale, zero = largest / (2**15 - 1), 2**15
    return np.clip(np.rint(values / scale) + zero, 0, _STEPS).astype(np.uint16), np.float32(scale), np.uint16(zero)


class _Pairs:
    def __init__(self, model: ir.Model) -> None:
        self._model, self._names = model, Names(model.graph)
        self._domain = "" if model.opset_imports[""] >= _FIRST_WITH_16_BITS else MICROSOFT

    def hold(self, value: ir.Value, scale: float, zero: int, integer: Collection[ir.Node]) -> None:
        maker = value.producer()
        uses = [use for use in value.uses() if maker in integer or use.node in integer]
        settings = self._constants(f"{value.name}/steps", np.float32(scale), np.uint16(zero))
        held = self._node("QuantizeLinear", [value, *settings], value, ir.DataType.UINT16, maker or uses[0].node)
        if made_by(value, ATTENTION[1]):
            keep_on_cpu([held], _BESIDE_ATTENTION)
        for reader, index in uses:
            back = self._node("DequantizeLinear", [held.outputs[0], *settings], value, FLOAT, reader)
            reader.replace_input_with(index, back.outputs[0])
            if operator(reader) == ATTENTION:
                keep_on_cpu([back], _BESIDE_ATTENTION)
        if maker and maker in integer and value.is_graph_output():
            result = self._node("DequantizeLinear", [held.outputs[0], *settings], value, FLOAT, maker).outputs[0]
            name, value.name = value.name, self._names.fresh(f"{value.name}/exact")
            result.name = name
            outputs = self._model.graph.outputs
            outputs[:] = [result if each is value else each for each in outputs]

    def quantize_constants(self, node: ir.Node) -> None:
        for index, value in enumerate(_operands(node)):
            tensor = stored_tensor(value)
            if tensor is not None:
                inputs = self._constants(f"{node.name}/constant", *_held_constant(read(tensor), node, index))
                node.replace_input_with(index, self._node("DequantizeLinear", inputs, value, FLOAT, node).outputs[0])

    def _constants(self, name: str, *arrays: Array | np.generic) -> list[ir.Value]:
        return [initializer(self._model, self._names.fresh(name), ir.tensor(np.asarray(each))) for each in arrays]

    def _node(
        self, op_type: str, inputs: list[ir.Value], like: ir.Value, dtype: ir.DataType, origin: ir.Node
    ) -> ir.Node:
        name = self._names.fresh(f"{origin.name}/{op_type}")
        result = ir.val(self._names.fresh(f"{name}/output"), dtype, like.shape.copy() if like.shape else None)
        node = ir.node(op_type, inputs, domain=self._domain, outputs=[result], name=name)
        mark_origin([node], origin)
        self._model.graph.append(node)
        return node
