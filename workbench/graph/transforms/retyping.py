"""Make nodes compute in float32 in place of another float type. The model's inputs and outputs keep theirs."""

from collections.abc import Collection

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import in_memory
from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.surgery import Names, all_values, bodies_of, remove_dead, replace_value
from workbench.graph.transforms.values import dtype_of, made_by, small_constant

_FLOAT = ir.DataType.FLOAT
_NAME_A_TYPE = ("to", "dtype", "output_dtype", "output_datatype", "precision", "softmax_precision", "stash_type")


def mentions(model: ir.Model, dtype: ir.DataType) -> bool:
    """Whether any tensor has this type. It needs no inferred types."""
    if any(dtype_of(value) == dtype for value in all_values(model.graph)):
        return True
    bodies = [model.graph, *(function.graph for function in model.functions.values())]
    return any(_attributes_with(node, dtype) for body in bodies for node in body.all_nodes())


def touches(node: ir.Node, dtype: ir.DataType) -> bool:
    return any(value is not None and dtype_of(value) == dtype for value in (*node.inputs, *node.outputs))


def to_float32(model: ir.Model, dtype: ir.DataType, nodes: Collection[ir.Node]) -> None:
    """In place, with a Cast wherever these nodes meet the others. The types must be inferred."""
    names, nodes = Names(model.graph), {node for node in nodes if node.op_type != "Constant"}
    bodies = {body for node in nodes for body in bodies_of(node)}
    casts = [node for node in model.graph.all_nodes() if node in nodes and node.op_type == "Cast"]
    for value in dict.fromkeys(list(all_values(model.graph))):
        if dtype_of(value) != dtype:
            continue
        is_parameter = value.is_graph_input() and value.graph in bodies
        is_converted = is_parameter or value.producer() in nodes
        if is_converted:
            value.type = _of_floats(value.type)
        readers = [use for use in value.uses() if (use.node in nodes) != is_converted]
        is_given_out = value.is_graph_output() and (value.graph in bodies) != is_converted
        if readers or is_given_out:
            other = _as_type(value, dtype if is_converted else _FLOAT, names)
            for reader, index in readers:
                reader.replace_input_with(index, other)
            if is_given_out:
                _give_out(other, value, names)
    for node in nodes:
        for attribute in _attributes_with(node, dtype):
            node.attributes[attribute.name] = _float_attribute(attribute)
    model.graph.sort()
    infer_shapes(model)
    for node in casts:
        source = node.inputs[0]
        if source is not None and dtype_of(source) == node.outputs[0].dtype == _FLOAT:
            replace_value(node.outputs[0], source, names)
    remove_dead(model.graph)


def _attributes_with(node: ir.Node, dtype: ir.DataType) -> list[ir.Attr]:
    def has_it(attribute: ir.Attr) -> bool:
        if attribute.is_ref():
            return False
        if attribute.type == ir.AttributeType.TENSOR:
            return attribute.as_tensor().dtype == dtype
        return attribute.name in _NAME_A_TYPE and attribute.value == dtype

    return list(filter(has_it, node.attributes.values()))


def _float_attribute(attribute: ir.Attr) -> ir.Attr:
    if attribute.type == ir.AttributeType.TENSOR:
        return ir.AttrTensor(attribute.name, ir.tensor(in_memory(attribute.as_tensor()).numpy().astype(np.float32)))
    return ir.AttrInt64(attribute.name, int(_FLOAT))


def _of_floats(kind: ir.TypeProtocol | None) -> ir.TypeProtocol:
    """A new object, since copies of a model share their types."""
    if isinstance(kind, ir.SequenceType | ir.OptionalType):
        return type(kind)(_of_floats(kind.elem_type))
    return ir.TensorType(_FLOAT)


def _as_type(value: ir.Value, dtype: ir.DataType, names: Names) -> ir.Value:
    """A large weight stays on disk, behind a Cast that the runtime folds."""
    content = None if value.is_graph_input() else small_constant(value)
    if content is None:
        node = ir.node("Cast", [value], {"to": int(dtype)})
    else:
        node = ir.node("Constant", [], {"value": ir.tensor(content.astype(dtype.numpy()))})
    node.name = names.fresh(f"{value.name}/{node.op_type}")
    if cast := made_by(value, "Cast"):
        mark_origin([node], cast)
    result = node.outputs[0]
    result.name, result.type, result.shape = names.fresh(f"{node.name}/output"), ir.TensorType(dtype), value.shape
    graph = value.graph
    assert graph is not None
    if producer := value.producer():
        graph.insert_after(producer, node)
    elif len(graph):
        graph.insert_before(graph[0], node)
    else:
        graph.append(node)
    return result


def _give_out(new: ir.Value, old: ir.Value, names: Names) -> None:
    graph = old.graph
    assert graph is not None
    if old.producer():
        new.name, old.name = old.name, names.fresh(f"{old.name}/float32")
    graph.outputs[:] = [new if value is old else value for value in graph.outputs]
