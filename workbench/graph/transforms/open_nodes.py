"""Find the nodes whose shapes depend on the data, although the model's dimensions are fixed."""

import onnx_ir as ir

from workbench.graph.transforms.sink_constants import constants_of
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import is_used, shape_of

SELECTING = ("NonZero", "Compress", "Unique", "NonMaxSuppression")
_SIZED_BY_THE_FIRST_INPUT = ("Range", "ConstantOfShape")


def open_nodes(model: ir.Model) -> set[ir.Node]:
    """Those that make or read such a tensor. A shape that inference merely failed to find does not count."""
    constants = constants_of(model)
    found: set[ir.Node] = set()
    opened: set[ir.Value] = set()
    for node in model.graph:
        loose = [value for value in node.outputs if is_used(value) and not _is_fixed(value)]
        if not opened.isdisjoint(node.inputs) or (loose and _opens_a_shape(node, constants)):
            found.add(node)
            opened.update(loose)
    return found


def _opens_a_shape(node: ir.Node, constants: set[ir.Value]) -> bool:
    if node.op_type in SELECTING or bodies_of(node):
        return True
    if node.domain or not all(_is_fixed(value) for value in node.inputs if value):
        return False
    sizes = node.inputs if node.op_type in _SIZED_BY_THE_FIRST_INPUT else node.inputs[1:]
    return any(value not in constants for value in sizes if value)


def _is_fixed(value: ir.Value) -> bool:
    shape = shape_of(value)
    return shape is not None and shape.is_static()
