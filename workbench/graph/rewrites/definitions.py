"""Replace a node by the simpler ones that ONNX defines it to be equal to.

The runtime expands some of them itself, but too late to fold their constants, which breaks the compiled model.
"""

from collections.abc import Collection

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes.common import InlinePass

from workbench.graph.rewrites.rewrite import (
    FLOATS,
    INTEGERS,
    Needless,
    Outputs,
    required,
    sizes,
    standard_rewrite,
    typed,
)
from workbench.graph.rewrites.run import rewrite_nodes
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import dtype_of, shape_of

SUMMARY = "{op} replaced by its definition in ONNX"
_DOMAIN = "body"
ACTIVATIONS = ("Celu", "Shrink", "Softsign")


def _type_of(value: ir.Value | None) -> onnx.TypeProto:
    if value is None:
        return onnx.TypeProto()
    shape = shape_of(value)
    dims = None
    if shape is not None:
        dims = [size if isinstance(size, int) else None for size in shape]
    return onnx.helper.make_tensor_type_proto(int(dtype_of(value) or 0), dims)


def _function(schema: onnx.defs.OpSchema, call: onnx.NodeProto, node: ir.Node, opset: int) -> onnx.FunctionProto:
    """The latest body that the opset allows, or else the oldest."""
    depending = schema.context_dependent_function_opset_versions  # type: ignore[attr-defined]
    versions = sorted(depending or schema.function_opset_versions)  # type: ignore[attr-defined]
    if not versions:
        raise Needless
    version = max((each for each in versions if each <= opset), default=versions[0])
    if depending:
        types = [_type_of(value).SerializeToString() for value in node.inputs]
        body = schema.get_context_dependent_function_with_opset_version(version, call.SerializeToString(), types)  # type: ignore[attr-defined]
    else:
        body = schema.get_function_with_opset_version(version)  # type: ignore[attr-defined]
    if not body:
        raise Needless
    return onnx.FunctionProto.FromString(body)


def _body(node: ir.Node, opset: int) -> ir.Graph:
    """A graph with the node's inputs and outputs, less those that are left out."""
    schema = onnx.defs.get_schema(node.op_type, opset)
    settings = {name: each.default_value for name, each in schema.attributes.items() if each.default_value.type}
    settings |= {name: ir.serde.serialize_attribute(each) for name, each in node.attributes.items()}
    call = onnx.NodeProto(
        op_type=node.op_type,
        input=[f"given_{index}" if value else "" for index, value in enumerate(node.inputs)],
        output=[f"result_{index}" if value.name else "" for index, value in enumerate(node.outputs)],
        attribute=settings.values(),
    )
    function = _function(schema, call, node, opset)
    # It lists optional outputs that it does not make.
    function.output[:] = [name for name, wanted in zip(function.output, call.output, strict=False) if wanted]
    call.output[:] = [name for name in call.output if name]
    call.domain = function.domain = _DOMAIN
    inputs, outputs = (
        [onnx.ValueInfoProto(name=name) for name in names if name] for names in (call.input, call.output)
    )
    graph = onnx.GraphProto(node=[call], input=inputs, output=outputs)
    model = ir.from_proto(
        onnx.ModelProto(ir_version=10, graph=graph, functions=[function], opset_import=function.opset_import)
    )
    InlinePass()(model)
    return model.graph


def build_definition(build: NodeBuilder, node: ir.Node) -> Outputs:
    dtype = typed(required(node, 0), (*FLOATS, *INTEGERS))
    inputs = [value for value in node.inputs if value]
    for value in inputs:
        sizes(value)
    body = _body(node, build.opset)
    for part in body:
        # Old opsets lack CastLike, and in an activation everything has the input's type.
        if part.op_type == "CastLike" and node.op_type in ACTIVATIONS:
            part.op_type, part.attributes["to"] = "Cast", ir.AttrInt64("to", int(dtype))
            part.resize_inputs(1)
    results = iter(build.inline(body, inputs))
    return [next(results) if value.name else None for value in node.outputs]


def _build_flat(build: NodeBuilder, node: ir.Node) -> Outputs:
    """An NPU has no control flow and no infinity, and an old opset may lack what a later definition uses."""
    for part in _body(node, build.opset):
        if bodies_of(part) or _holds_infinity(part) or not onnx.defs.has(part.op_type, build.opset):
            raise Needless
    return build_definition(build, node)


def _holds_infinity(node: ir.Node) -> bool:
    tensor = ir.convenience.get_const_tensor(node.outputs[0]) if node.op_type == "Constant" else None
    return tensor is not None and tensor.dtype.is_floating_point() and bool(np.isinf(tensor.numpy()).any())


def expand_nodes(model: ir.Model, chosen: Collection[str]) -> set[str]:
    """Edit in place, as a repair. `chosen` are the user's names; returns those that had a definition."""
    nodes = [node for node in model.graph if origin_of(node) in chosen]
    opset = model.opset_imports.get("", 1)
    defined = {node.op_type for node in nodes if not node.domain and onnx.defs.has(node.op_type, opset)}
    if defined:
        rewrite_nodes(model, [standard_rewrite(SUMMARY, defined, _build_flat)], [node.name or "" for node in nodes])
    return {origin_of(node) for node in nodes if node.graph is None}
