"""Check a model that was written rather than exported, without reading its weights."""

import re

import onnx
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.model.signature import copy_types
from workbench.graph.model.weights import weightless_proto


class InvalidModel(WorkbenchError):
    """`tensor` names the tensor at fault, or the first result of the node at fault, where that is known."""

    tensor: str | None = None


def check_model(model: ir.Model) -> None:
    """Also gives the outputs the types and shapes that were left out."""
    _check_wiring(model.graph)
    try:
        checked = onnx.shape_inference.infer_shapes(_without_weights(model), check_type=True, strict_mode=True)
        if any(value.type is None or value.shape is None for value in model.graph.outputs):
            names = [value.name for node in model.graph.all_nodes() for value in node.outputs]
            if len(names) == len(set(names)):  # ONNX keeps computed sizes by name
                checked = onnx.shape_inference.infer_shapes(checked, data_prop=True)
            copy_types(checked.graph, model.graph)
        for value in (*model.graph.inputs, *model.graph.outputs):
            if value.type is None or (isinstance(value.type, ir.TensorType) and value.shape is None):
                raise _invalid(f"The type or shape of {value.name} is not known.", "State both.", value.name)
        onnx.checker.check_model(_without_weights(model))
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        raise _explained(str(error), model.graph) from error


def _check_wiring(graph: ir.Graph) -> None:
    """ONNX finds these faults too, but explains them badly."""
    known = {value.name for value in (*graph.inputs, *graph.initializers.values())}
    for node in graph:
        result = node.outputs[0].name if node.outputs else None
        opset = graph.opset_imports.get(node.domain)
        if node.domain == "" and opset and not onnx.defs.has(node.op_type, opset):
            raise _invalid(f"Opset {opset} has no operator {node.op_type}.", "Check its spelling and case.", result)
        for value in node.inputs:
            if value and value.name not in known:
                advice = "It must be an input, an initializer or the result of an earlier node."
                raise _invalid(f"{node.op_type} reads {value.name}, which is not defined.", advice, result)
        known.update(value.name for value in node.outputs)
    for value in graph.outputs:
        if value.name not in known:
            raise _invalid(f"No node computes the output {value.name}.", "Check its spelling.", value.name)


def _without_weights(model: ir.Model) -> onnx.ModelProto:
    """Large initializers become inputs, since the checker would look for their files."""
    proto = weightless_proto(model)
    graph, inputs = proto.graph, {value.name for value in proto.graph.input}
    for index, tensor in reversed(list(enumerate(graph.initializer))):
        if tensor.external_data:
            if tensor.name not in inputs:
                graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
            del graph.initializer[index]
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.t.external_data:
                attribute.t.external_data[0].value = "#"  # ONNX's mark for a tensor that is held in memory
    return proto


def _explained(text: str, graph: ir.Graph) -> InvalidModel:
    named = re.search(r"(?:node name|Name): (.+?)(?:\)| OpType)|Node\((.+?)\)", text)
    node = next((node for node in graph if named and node.name in named.groups()), None)
    cause = re.sub(r"\[\w+Error\] |Inference error\(s\): |\(op_type:.*?\): ", "", text.strip().splitlines()[0])
    where = f"{node.op_type}: " if node else ""
    result = node.outputs[0].name if node and node.outputs else None
    return _invalid(f"{where}{cause[:400].rstrip('. ')}.", "", result)


def _invalid(message: str, advice: str, tensor: str | None) -> InvalidModel:
    error = InvalidModel(message, advice)
    error.tensor = tensor
    return error
