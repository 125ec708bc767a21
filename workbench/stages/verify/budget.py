"""What a check would cost in time and memory. It goes by shapes, so a model gets the same check on every PC."""

from collections.abc import Iterable

import onnx_ir as ir
import psutil

from workbench.graph.model.summary import weight_bytes
from workbench.graph.transforms.sink_constants import foldable_values
from workbench.graph.transforms.values import stored_tensor
from workbench.graph.transforms.work import elements_of, is_heavy, work_of

OUTPUTS_SECONDS = 25.0
NODES_SECONDS = 15.0

# Fitted to the emulator on one x86 core.
_PER_MULTIPLY_ADD = 3e-9
_PER_WEIGHT = 6e-8
_PER_ELEMENT = 1.2e-6
_PER_ELEMENT_OF = {"Gelu": 2e-5, "Erf": 2e-5, "Transpose": 5e-7, "Add": 5e-7, "Mul": 5e-7, "Sub": 5e-7}
_PER_NODE = 2e-3
_BYTES_PER_ELEMENT = 4


def emulator_seconds(nodes: Iterable[ir.Node]) -> float:
    return sum(_PER_NODE + weight_seconds(node) + _work_seconds(node) for node in nodes if node.op_type != "Constant")


def whole_run_seconds(model: ir.Model) -> float:
    constants = foldable_values(model)
    return emulator_seconds(node for node in model.graph.all_nodes() if node.outputs[0] not in constants)


def weight_seconds(node: ir.Node) -> float:
    """The part that fewer rows do not shorten."""
    return _PER_WEIGHT * weights_read(node)


def weights_read(node: ir.Node) -> int:
    if node.op_type == "MatMulNBits":
        return node.attributes.get_int("K", 0) * node.attributes.get_int("N", 0)
    return sum(tensor.size for value in node.inputs if value and (tensor := stored_tensor(value)) is not None)


def _work_seconds(node: ir.Node) -> float:
    rate = _PER_MULTIPLY_ADD if is_heavy(node) else _PER_ELEMENT_OF.get(node.op_type, _PER_ELEMENT)
    return rate * (work_of(node) or 0)


def memory_needed(model: ir.Model) -> int:
    """To run it on the CPU and keep every tensor."""
    values = (*model.graph.inputs, *(value for node in model.graph for value in node.outputs))
    return 2 * weight_bytes(model) + _BYTES_PER_ELEMENT * sum(elements_of(value) or 0 for value in values)


def memory_free() -> int:
    return int(psutil.virtual_memory().available * 0.8)
