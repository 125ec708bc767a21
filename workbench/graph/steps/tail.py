"""Take the steps that follow a model off it again."""

from typing import NamedTuple

import onnx_ir as ir

from workbench.graph.steps.catalogue import KINDS
from workbench.graph.transforms.extract import extract
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import made_by, reach
from workbench.graph.transforms.work import is_heavy

_PLAIN = (ir.DataType.FLOAT, ir.DataType.FLOAT16, ir.DataType.INT32, ir.DataType.INT64, ir.DataType.BOOL)


class Parted(NamedTuple):
    trunk: ir.Model
    tail: ir.Model
    """It takes outputs of the trunk, and inputs of the whole."""


def part_tail(model: ir.Model) -> Parted | None:
    """None if no step follows the model's own products, or if the two cannot run apart."""
    graph = model.graph
    heavy = [node for node in graph if is_heavy(node) and not _is_of_a_step(node)]
    ends = (value for node in heavy for value in node.outputs)
    leading = {value.producer() for value in reach(ends, lambda value: getattr(value.producer(), "inputs", ()))}
    starts = (value for node in graph if _is_of_a_step(node) and node not in leading for value in node.outputs)
    in_tail = set(reach(starts, lambda value: [each for node in value.consumers() for each in node.outputs]))
    ending = [value for value in graph.outputs if value in in_tail]
    if not (heavy and ending) or any(True for node in graph for _ in bodies_of(node)):
        return None

    def operands(value: ir.Value) -> list[ir.Value | None]:
        return list(getattr(value.producer(), "inputs", ())) if value in in_tail else []

    def is_given(value: ir.Value) -> bool:
        return not (value in in_tail or value.is_initializer() or made_by(value, "Constant"))

    # In the order of the outputs that they become, as the model has them without its steps.
    cut = {each: None for output in graph.outputs for each in reach([output], operands) if each not in in_tail}
    made = [value for value in cut if (value.producer() and is_given(value)) or value.is_graph_output()]
    if not made or not all(isinstance(value.type, ir.TensorType) and value.dtype in _PLAIN for value in made):
        return None
    return Parted(extract(model, made, lambda _: False), extract(model, ending, is_given))


def _is_of_a_step(node: ir.Node) -> bool:
    """By its name, since that outlasts the runtime's own passes. A wrong guess only parts the graph elsewhere."""
    return origin_of(node).partition("/")[0] in KINDS
