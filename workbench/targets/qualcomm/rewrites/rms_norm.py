"""An RMS norm written out as x / sqrt(mean(x²) + ε). In half precision x² overflows once x passes 255."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Declined, Outputs, Rewrite, known, required, scalar
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.values import dtype_of, made_by, operand, rank_of, reach, width_of


def _match(node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    """The x and the ε of the norm that ends in this node."""
    orders = [node.inputs, node.inputs[::-1]] if node.op_type == "Mul" else [node.inputs]
    for x, factor in orders:
        root = factor if node.op_type == "Div" else _denominator(factor)
        sqrt = made_by(root, "Sqrt")
        total = made_by(operand(sqrt, 0), "Add") if sqrt else None
        mean = made_by(operand(total, 0), "ReduceMean") if total else None
        if x and total and mean and scalar(operand(total, 1)) is not None and _is_mean_square(mean, x):
            return x, required(total, 1)
    return None


def _denominator(value: ir.Value | None) -> ir.Value | None:
    if reciprocal := made_by(value, "Reciprocal"):
        return operand(reciprocal, 0)
    quotient = made_by(value, "Div")
    return operand(quotient, 1) if quotient and scalar(operand(quotient, 0)) == 1 else None


def _is_mean_square(mean: ir.Node, x: ir.Value) -> bool:
    axes = mean.attributes.get_ints("axes") or content_of(operand(mean, 1))
    last = ([-1], [(rank_of(x) or 0) - 1])
    if axes is None or list(np.ravel(axes)) not in last or not mean.attributes.get_int("keepdims", 1):
        return False
    if power := made_by(operand(mean, 0), "Pow"):
        return _same(operand(power, 0), x) and scalar(operand(power, 1)) == 2
    product = made_by(operand(mean, 0), "Mul")
    return product is not None and all(_same(factor, x) for factor in product.inputs)


def _same(first: ir.Value | None, second: ir.Value) -> bool:
    """Exporters cast x to float32 for the mean and, where it is that already, may divide the uncast x."""
    cast = made_by(first, "Cast")
    return first is second or (cast is not None and operand(cast, 0) is second and _is_no_op(cast))


def _is_no_op(cast: ir.Node) -> bool:
    return dtype_of(required(cast, 0)) in (None, cast.attributes.get_int("to"))


def _is_centred(x: ir.Value) -> bool:
    """Whether this is the second half of a LayerNormalization, which compilers recognise as a whole."""
    difference = made_by(x, "Sub")
    return difference is not None and made_by(operand(difference, 1), "ReduceMean") is not None


def _applies(node: ir.Node) -> bool:
    match = _match(node) if len(node.inputs) == 2 else None
    return match is not None and not _is_centred(match[0])


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    match = _match(node)
    if match is None:
        raise Declined("It mixes data types.")
    x, epsilon = match
    width = known(width_of(x) or _weight_width(node), "width")
    ones = build.constant(np.ones(width), dtype_of(epsilon) or ir.DataType.FLOAT)
    return [build.op("SimplifiedLayerNormalization", x, ones, axis=-1, epsilon=scalar(epsilon), stash_type=1)]


def _weight_width(node: ir.Node) -> int | None:
    """The size of the weight that scales the norm's result."""
    results = reach(node.outputs, lambda v: [cast.outputs[0] for cast in v.consumers() if cast.op_type == "Cast"])
    factors = [
        factor for v in results for scaling in v.consumers() if scaling.op_type == "Mul" for factor in scaling.inputs
    ]
    widths = [width_of(factor) or 0 for factor in factors if factor and rank_of(factor) == 1]
    return next((width for width in widths if width > 1), None)


REWRITE = Rewrite(
    "RMS norm fused into one operator, so that its squares do not overflow half precision",
    {("", "Mul"), ("", "Div")},
    _build,
    _applies,
)
