"""Shape inference that reads no large weights."""

import onnx
import onnx_ir as ir

from workbench.model.weights import in_memory, is_large, on_disk, tensors_replaced


def weightless_proto(model: ir.Model) -> onnx.ModelProto:
    """The model with small tensors inline and large ones pointing at a file that does not exist."""
    with tensors_replaced(model, lambda t: on_disk(t, "weights-not-loaded", 0) if is_large(t) else in_memory(t)):
        return ir.to_proto(model)


def infer_shapes(model: ir.Model) -> None:
    """Fill in the types and shapes that ONNX can infer. What follows an operator it does not know stays as it was."""
    # ONNX keeps computed sizes by name, so it mixes up branches that use the same names.
    names = [value.name for node in model.graph.all_nodes() for value in node.outputs if value.name]
    try:
        inferred = onnx.shape_inference.infer_shapes(weightless_proto(model), data_prop=len(names) == len(set(names)))
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return  # Runtimes accept models that ONNX does not, and the compiler names real faults better.
    _copy_shapes(inferred.graph, model.graph)


def _copy_shapes(proto: onnx.GraphProto, graph: ir.Graph) -> None:
    types = {info.name: info.type for info in (*proto.value_info, *proto.output)}
    for node, node_proto in zip(graph, proto.node, strict=True):
        for value in node.outputs:
            if (found := types.get(value.name or "")) is not None:
                value.type = ir.serde.deserialize_type_proto_for_type(found) or value.type
                if (shape := ir.serde.deserialize_type_proto_for_shape(found)) is not None:
                    value.shape = ir.Shape([None if str(dim).startswith("unk__") else dim for dim in shape])
        for attribute in node_proto.attribute:
            if attribute.HasField("g"):
                _copy_shapes(attribute.g, node.attributes[attribute.name].as_graph())
