"""Compute chosen nodes at a smaller scale, so that their results fit half precision.

A shift of k stores a result divided by 2**k. Scaling by a power of two rounds nothing, so the function stays the same.
"""

import math
from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.surgery import Names, replace_value
from workbench.graph.transforms.values import dtype_of, is_used, operand, small_constant, stored_tensor

_ALL = slice(None)
_FIRST = slice(1)
_PROPORTIONAL = {
    **dict.fromkeys(("Add", "Clip", "Concat", "Max", "Mean", "Min", "Sub", "Sum"), _ALL),
    **dict.fromkeys(("Abs", "Dropout", "Identity", "LeakyRelu", "Neg", "PRelu", "Relu"), _FIRST),
    **dict.fromkeys(("Expand", "Flatten", "Gather", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"), _FIRST),
    **dict.fromkeys(("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "CumSum"), _FIRST),
    **dict.fromkeys(("ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"), _FIRST),
    "Where": slice(1, None),
}
"""Operators whose result scales as these inputs do."""
_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "Mul")
_NORMS = (
    *("GroupNormalization", "InstanceNormalization", "LayerNormalization"),
    *("RMSNormalization", "SimplifiedLayerNormalization"),
)
_IGNORE_SCALE = ("ArgMax", "ArgMin", "LpNormalization", "Shape", "Size")
_DEFAULT_EPSILON = 1e-5
_LONGEST_STEP = 14
"""The factors themselves must fit half precision."""


class CannotRescale(Exception):
    """The message says why."""


def rescale(model: ir.Model, shifts: Mapping[str, int]) -> None:
    """Edit in place. `shifts` is keyed by node name. CannotRescale leaves the model half edited."""
    scaler = _Scaler(model.graph)
    for node in list(model.graph):
        scaler.adapt(node, shifts.get(node.name or "", 0))
    for value, shift in scaler.shifts.items():
        if shift and (value.is_graph_output() or any(node.graph is not model.graph for node in value.consumers())):
            raise CannotRescale(f"{value.name} is an output, or is read in a branch or a loop.")


class _Scaler:
    def __init__(self, graph: ir.Graph) -> None:
        self._graph = graph
        self._names = Names(graph)
        self.shifts: dict[ir.Value, int] = {}

    def adapt(self, node: ir.Node, wanted: int) -> None:
        if not wanted and not any(value in self.shifts for value in node.inputs):
            return
        if any(map(is_used, node.outputs[1:])):
            raise CannotRescale(f"{node.name} has several outputs.")
        result, source = node.outputs[0], operand(node, 0)
        if node.op_type == "Log" and source and not wanted:
            offset = self._constant(np.float32(self.shifts[source] * math.log(2)), node)
            self._follow(node, [offset, self._named_after(ir.node("Add", [result, offset.outputs[0]]), node)])
            return
        if excess := self._shift_inputs(node, wanted) - wanted:
            result = self._follow(node, self._steps(result, -excess, node))
        if wanted:
            self.shifts[result] = wanted

    def _follow(self, node: ir.Node, steps: list[ir.Node]) -> ir.Value:
        """Put steps between a node and its readers. Returns what those read now."""
        scaled, result = node.outputs[0], steps[-1].outputs[0]
        self._graph.insert_after(node, steps)
        first = next(step for step in steps if step.inputs)
        if scaled.is_graph_output():
            replace_value(scaled, result, self._names)
            scaled.name = self._names.fresh(f"{node.name}/scaled")
        else:
            scaled.replace_all_uses_with(result)
        first.replace_input_with(0, scaled)
        return result

    def _shift_inputs(self, node: ir.Node, wanted: int) -> int:
        """Scale the inputs so that the result has at least the wanted shift. Returns the shift that it has."""
        held = [self.shifts.get(value, 0) if value else 0 for value in node.inputs]
        op = node.op_type
        if op in _PROPORTIONAL or (op == "Cast" and node.attributes.get_int("to") == ir.DataType.FLOAT):
            data = range(len(held))[_PROPORTIONAL.get(op, _FIRST)]
            if sum(held) == sum(held[index] for index in data):
                for index in data:
                    self._set(node, index, max(wanted, *held))
                return max(wanted, *held)
        elif op in _PRODUCTS:
            return self._product(node, held, wanted)
        elif op == "Div":
            shift = max(held[0], wanted + held[1])
            self._set(node, 0, shift)
            return shift - held[1]
        elif op == "Sqrt":
            shift = max(held[0] + held[0] % 2, 2 * wanted)
            self._set(node, 0, shift)
            return shift // 2
        elif op == "Reciprocal" and not wanted:
            return -held[0]
        elif power := _whole_power(node):
            shift = max(held[0], math.ceil(wanted / power))
            self._set(node, 0, shift)
            return shift * power
        elif op in (*_NORMS, *_IGNORE_SCALE) and not wanted and not any(held[1:]):
            if op in _NORMS:
                epsilon = node.attributes.get_float("epsilon", _DEFAULT_EPSILON)
                node.attributes["epsilon"] = ir.AttrFloat32("epsilon", epsilon / 4 ** held[0])
            return 0
        raise CannotRescale(f"The result of {node.name} ({op}) does not scale with its inputs.")

    def _product(self, node: ir.Node, held: list[int], wanted: int) -> int:
        first, second = node.inputs[:2]
        missing = max(wanted - held[0] - held[1], 0)
        if first is not None and stored_tensor(first) is not None:
            extra = 0, missing
        elif second is not None and stored_tensor(second) is not None:
            extra = missing, 0
        else:
            extra = math.ceil(missing / 2), math.ceil(missing / 2)
        total = held[0] + held[1] + sum(extra)
        self._set(node, 0, held[0] + extra[0])
        if first is second:
            node.replace_input_with(1, node.inputs[0])
        else:
            self._set(node, 1, held[1] + extra[1])
        self._set(node, 2, total)  # the bias
        return total

    def _set(self, node: ir.Node, index: int, shift: int) -> None:
        value = operand(node, index)
        if value is None:
            return
        more = shift - self.shifts.get(value, 0)
        if not more:
            return
        content = small_constant(value)
        if content is not None and content.dtype == np.float32:
            steps = [self._constant(np.ldexp(content, -more), node)]
        else:
            steps = self._steps(value, more, node)
        self._graph.insert_before(node, steps)
        node.replace_input_with(index, steps[-1].outputs[0])

    def _steps(self, value: ir.Value, shift: int, owner: ir.Node) -> list[ir.Node]:
        """Nodes that divide the value by 2**shift."""
        if dtype_of(value) not in (None, ir.DataType.FLOAT):
            raise CannotRescale(f"{value.name} is not float32.")
        nodes: list[ir.Node] = []
        while shift:
            step = max(-_LONGEST_STEP, min(shift, _LONGEST_STEP))
            factor = self._constant(np.float32(2.0**-step), owner)
            product = self._named_after(ir.node("Mul", [value, factor.outputs[0]]), owner)
            product.outputs[0].type, product.outputs[0].shape = value.type, value.shape
            nodes += factor, product
            value, shift = product.outputs[0], shift - step
        return nodes

    def _constant(self, content: np.ndarray | np.float32, owner: ir.Node) -> ir.Node:
        return self._named_after(ir.node("Constant", [], {"value": ir.tensor(np.asarray(content))}), owner)

    def _named_after(self, node: ir.Node, owner: ir.Node) -> ir.Node:
        node.name = self._names.fresh(f"{owner.name}/rescale/{node.op_type}")
        node.outputs[0].name = self._names.fresh(f"{node.name}/output")
        mark_origin([node], owner)
        return node


def _whole_power(node: ir.Node) -> int | None:
    exponent = small_constant(operand(node, 1)) if node.op_type == "Pow" else None
    if exponent is None or exponent.size != 1 or exponent.item() not in (1, 2, 3, 4):
        return None
    return int(exponent.item())
