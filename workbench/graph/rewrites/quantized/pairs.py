"""Read and write QuantizeLinear and DequantizeLinear nodes."""

import onnx_ir as ir

from workbench.graph.model.weights import in_memory
from workbench.graph.rewrites.rewrite import Declined
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, Array, operand, stored_tensor

QUANTIZE = {("", "QuantizeLinear"), (MICROSOFT, "QuantizeLinear")}
DEQUANTIZE = {("", "DequantizeLinear"), (MICROSOFT, "DequantizeLinear")}

_AXIS_SINCE = 13


def parameter(node: ir.Node, index: int) -> Array:
    """A scale or a zero point."""
    value = operand(node, index)
    tensor = None if value is None else stored_tensor(value)
    if tensor is None:
        raise Declined(f"Its input {index}, a scale or a zero point, is not a constant.")
    return in_memory(tensor).numpy()


def scale_count(node: ir.Node) -> int:
    """How many scales a QuantizeLinear or DequantizeLinear has, or 0 if they are computed."""
    scale = operand(node, 1)
    tensor = None if scale is None else stored_tensor(scale)
    return 0 if tensor is None else tensor.size


def dequantize(build: NodeBuilder, integers: ir.Value, scale: Array, zero: Array | None, axis: int = 1) -> ir.Value:
    """`axis` counts only if there are several scales."""
    shape = () if scale.size == 1 else (-1,)
    parameters = [constant(build, scale.reshape(shape))]
    if zero is not None:
        zeros = zero.reshape(shape) if zero.size == scale.size else zero.reshape(-1).repeat(scale.size)
        parameters.append(constant(build, zeros))
    if scale.size == 1:
        return build.op("DequantizeLinear", integers, *parameters)
    result = build.op("DequantizeLinear", integers, *parameters, axis=axis)
    return in_domain(build, result, MICROSOFT if build.opset < _AXIS_SINCE else "")


def constant(build: NodeBuilder, content: Array) -> ir.Value:
    return build.constant(content, ir.DataType.from_numpy(content.dtype))


def in_domain(build: NodeBuilder, result: ir.Value, domain: str) -> ir.Value:
    """ONNX Runtime's own pair has an axis and 16 bits in every opset."""
    node = result.producer()
    assert node is not None
    node.domain = domain
    build.context.model.opset_imports.setdefault(domain, 1)
    return result


def repeat(build: NodeBuilder, node: ir.Node, *inputs: ir.Value) -> ir.Value:
    """A per-tensor node of the same kind as `node`, on other inputs."""
    return in_domain(build, build.op(node.op_type, *inputs), node.domain)
