"""Give `If` and `Loop` bodies their own copies of the outer constants that they use.

WORKAROUND for https://github.com/microsoft/onnxruntime/issues/32131: the compile API drops an initializer that only
a subgraph reads. Values that the optimiser would fold into initializers are lost the same way, so they are copied too.
"""

import itertools
from collections.abc import Iterator

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from workbench.graph.transforms.on_cpu import KEEPER, SWITCH
from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.surgery import bodies_of

SUNK = "/inner_"
"""In a copy's name, after its original's."""

_READS_ONLY_THE_SHAPE = ("Shape", "Size")
_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")


def sink_constants(model: ir.Model) -> None:
    bodies = list(model.graph.subgraphs())
    if not bodies:
        return
    constants = foldable_values(model)
    serials = itertools.count()
    for body in bodies:
        _sink_into(body, constants, serials)
    keepers = [node.outputs[0] for node in model.graph if node.name == KEEPER]
    model.graph.outputs.extend(keepers)
    RemoveUnusedNodesPass()(model)
    for value in keepers:
        model.graph.outputs.remove(value)


def foldable_values(model: ir.Model) -> set[ir.Value]:
    constants = {value for graph in model.graphs() for value in graph.initializers.values()}
    constants -= {value for value in constants if value.name == SWITCH}
    for node in model.graph.all_nodes():
        if bodies_of(node) or node.op_type.startswith(_RANDOM):
            continue
        if node.op_type in _READS_ONLY_THE_SHAPE or all(v is None or v in constants for v in node.inputs):
            constants.update(node.outputs)
    return constants


def constants_of(model: ir.Model) -> set[ir.Value]:
    """What the runtime computes ahead of the compile. The shape of a tensor that depends on the data is not."""
    foldable, constants = foldable_values(model), set(model.graph.initializers.values())
    for node in model.graph:
        measured = node.inputs[0] if node.op_type in ("Shape", "Size") else None
        is_fixed = measured is not None and measured.shape is not None and measured.shape.is_static()
        if node.outputs[0] in foldable and (is_fixed or all(v is None or v in constants for v in node.inputs)):
            constants.update(node.outputs)
    return constants


def _sink_into(body: ir.Graph, constants: set[ir.Value], serials: Iterator[int]) -> None:
    copies: dict[ir.Value, ir.Value] = {}
    pending = list(body)
    while pending:
        reader = pending.pop()
        for index, value in enumerate(reader.inputs):
            if value is None or value not in constants or value.graph is body:
                continue
            if value not in copies:
                suffix = f"{SUNK}{next(serials)}"
                if (producer := value.producer()) is None:
                    copies[value] = _copy_initializer(value, body, suffix)
                else:
                    copy = _copy_node(producer, body, suffix)
                    pending.append(copy)
                    copies.update(zip(producer.outputs, copy.outputs, strict=True))
            reader.replace_input_with(index, copies[value])
    body.sort()


def _copy_initializer(value: ir.Value, body: ir.Graph, suffix: str) -> ir.Value:
    assert value.const_value is not None
    tensor = value.const_value
    copy = ir.Value(name=f"{value.name}{suffix}", type=ir.TensorType(tensor.dtype), const_value=tensor)
    body.register_initializer(copy)
    return copy


def _copy_node(node: ir.Node, body: ir.Graph, suffix: str) -> ir.Node:
    outputs = [ir.Value(name=f"{value.name}{suffix}" if value.name else value.name) for value in node.outputs]
    copy = ir.Node(
        node.domain, node.op_type, node.inputs, node.attributes.values(), outputs=outputs, name=f"{node.name}{suffix}"
    )
    mark_origin([copy], node)
    body.append(copy)
    return copy
