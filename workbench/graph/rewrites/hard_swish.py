"""x * HardSigmoid(x), as MobileNetV3 is exported before opset 14, and as the runtime's optimiser saves HardSwish.

With the factors in the other order, no provider fuses the two.
"""

import math

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import standard_rewrite
from workbench.graph.transforms.values import made_by, operand


def _applies(node: ir.Node) -> bool:
    gate = made_by(operand(node, 1), "HardSigmoid")
    if gate is None or operand(gate, 0) is not operand(node, 0):
        return False
    return math.isclose(gate.attributes.get_float("alpha", 0.2), 1 / 6, rel_tol=0.01)


def _swap(node: ir.Node) -> None:
    for index, value in enumerate(node.inputs[::-1]):
        node.replace_input_with(index, value)


def swap_factors(model: ir.Model) -> None:
    """For a model that the optimiser has seen since it was fitted. Nodes keep their names."""
    for node in model.graph.all_nodes():
        if node.op_type == "Mul" and _applies(node):
            _swap(node)


REWRITE = standard_rewrite(
    "Factors of a written-out HardSwish swapped, which the NPU needs to compute it right",
    ["Mul"],
    lambda _, node: _swap(node),
    _applies,
)._replace(needs_shapes=False)
