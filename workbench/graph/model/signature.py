"""A graph's inputs and outputs as plain records."""

import onnx
import onnx_ir as ir

from workbench.graph.model.description import TensorInfo

_DTYPE_NAMES = {ir.DataType.FLOAT: "float32", ir.DataType.DOUBLE: "float64"}
_FIRST_IR_WITH_DEFAULTS = 4


def fed_inputs(graph: ir.Graph) -> list[ir.Value]:
    """The inputs that a caller must give. Old exporters list initializers among the inputs too."""
    return [value for value in graph.inputs if not value.is_initializer()]


def freeze_initializers(model: ir.Model) -> list[str]:
    """Take initializers off the inputs, and say so if there were any.

    Listed there, one is a default that a caller may replace. An NPU's partition then loads, but wants it on every run.
    """
    graph, fed = model.graph, fed_inputs(model.graph)
    count = len(graph.inputs) - len(fed)
    if not count or model.ir_version < _FIRST_IR_WITH_DEFAULTS:
        return []
    graph.inputs.clear()
    graph.inputs.extend(fed)
    return [f"Made constants of the initializers that were listed as inputs: {count:,}"]


def copy_types(proto: onnx.GraphProto, graph: ir.Graph) -> None:
    """Give the graph's results the types and shapes that its serialised copy records."""
    types = {info.name: info.type for info in (*proto.value_info, *proto.output)}
    for node, node_proto in zip(graph, proto.node, strict=True):
        for value in node.outputs:
            if (found := types.get(value.name or "")) is not None:
                value.type = ir.serde.deserialize_type_proto_for_type(found) or value.type
                if (shape := ir.serde.deserialize_type_proto_for_shape(found)) is not None:
                    value.shape = ir.Shape([None if str(dim).startswith("unk__") else dim for dim in shape])
        for attribute in node_proto.attribute:
            if attribute.HasField("g"):
                copy_types(attribute.g, node.attributes[attribute.name].as_graph())


def dtype_name(dtype: ir.DataType | None) -> str:
    return "unknown" if dtype is None else _DTYPE_NAMES.get(dtype, dtype.name.lower())


def data_type(name: str) -> ir.DataType:
    """The reverse of `dtype_name`."""
    return {dtype_name(dtype): dtype for dtype in ir.DataType}[name]


def dim_name(value: ir.Value, axis: int) -> int | str:
    """An axis's size or name. An unnamed one is called after its place, so that users can refer to it."""
    assert value.shape is not None
    dim = value.shape[axis]
    if isinstance(dim, int):
        return dim if dim >= 0 else f"{value.name}_dim{axis}"
    return dim.value if dim.value and dim.value not in ("?", "-1") else f"{value.name}_dim{axis}"


def tensor_info(value: ir.Value) -> TensorInfo:
    shape = None if value.shape is None else tuple(dim_name(value, axis) for axis in range(len(value.shape)))
    return TensorInfo(value.name or "", dtype_name(value.dtype), shape)


def input_infos(model: ir.Model) -> tuple[TensorInfo, ...]:
    return tuple(map(tensor_info, fed_inputs(model.graph)))
