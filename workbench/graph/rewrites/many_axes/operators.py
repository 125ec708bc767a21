"""Each operator on merged axes. Its results are reshaped back, and the next node reads from before that Reshape."""

import math
from collections.abc import Callable, Sequence

import onnx_ir as ir

from workbench.graph.rewrites.many_axes.views import (
    MOST_AXES,
    NATIVE_AXES,
    VIEWS,
    Shape,
    aligned,
    around,
    expanded,
    grouped,
    merged,
    transposed,
    unviewed,
    viewed,
)
from workbench.graph.rewrites.reductions import reduced_axes
from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, axis_of, parameter, required, sizes
from workbench.graph.rewrites.spatial.pad import pads_of
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import is_used, operand, plain_dims, rank_of, shape_of, size_of

_Results = Sequence[ir.Value]
"""The node's outputs, each in any shape."""

_UNARY = (
    *("Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "BitwiseNot", "Cast", "Ceil", "Celu", "Clip", "Cos"),
    *("Cosh", "DequantizeLinear", "Elu", "Erf", "Exp", "Floor", "Gelu", "HardSigmoid", "HardSwish", "IsInf", "IsNaN"),
    *("LeakyRelu", "Log", "Mish", "Neg", "Not", "QuantizeLinear", "Reciprocal", "Relu", "Round", "Selu", "Sigmoid"),
    *("Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Swish", "Tan", "Tanh", "ThresholdedRelu"),
)
_BROADCASTING = (
    *("Add", "And", "Div", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Mean", "Min", "Mod"),
    *("Mul", "Or", "Pow", "PRelu", "Sub", "Sum", "Where", "Xor"),
)
_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
_SOFTMAXES = ("Hardmax", "LogSoftmax", "Softmax")
_DEFAULT_AXIS = {"ArgMax": 0, "ArgMin": 0, "LpNormalization": -1, "TopK": -1, **dict.fromkeys(_SOFTMAXES, -1)}
_SOFTMAX_OF_ONE_AXIS = 13


def _operands(node: ir.Node) -> list[ir.Value]:
    return [value for value in node.inputs if value is not None]


def _view(build: NodeBuilder, node: ir.Node) -> _Results:
    source = required(node, 0)
    if len(sizes(node.outputs[0])) > MOST_AXES or unviewed(source) is source:
        raise Needless
    return [unviewed(source)]


def _unary(build: NodeBuilder, node: ir.Node) -> _Results:
    source, *settings = node.inputs
    if source is None or any(value and math.prod(sizes(value)) > 1 for value in settings):
        raise Needless  # quantized along an axis
    shape, earlier = sizes(source), plain_dims(shape_of(unviewed(source)))
    is_usable = earlier is not None and len(earlier) <= MOST_AXES
    few = unviewed(source) if is_usable else viewed(build, source, merged(shape, grouped(shape, [0] * len(shape))))
    return [build.copy(node, [few, *settings])]


def _broadcast(
    build: NodeBuilder, values: Sequence[ir.Value], shapes: Sequence[Shape], whole: Shape, spare: int = 0
) -> list[ir.Value]:
    """The operands on few axes. `whole` is what they broadcast to, and `spare` more axes follow it in each."""
    heads = [aligned(shape[: len(shape) - spare], len(whole)) for shape in shapes]
    tails = [shape[len(shape) - spare :] for shape in shapes]
    groups = grouped(whole, [[head[axis] > 1 for head in heads] for axis in range(len(whole))], NATIVE_AXES - spare)
    found = []
    for value, head, tail in zip(values, heads, tails, strict=True):
        if math.prod(head) == 1:
            found.append(viewed(build, value, tail or [1]) if sizes(value) else value)
        elif len(groups) + spare <= MOST_AXES:
            found.append(viewed(build, value, [*merged(head, groups), *tail]))
        else:  # they take turns too often, so each is written out in full
            full = expanded(build, value, [*head, *tail], [*whole, *tail])
            found.append(viewed(build, full, [math.prod(whole[:-1]), whole[-1], *tail]))
    return found


def _elementwise(build: NodeBuilder, node: ir.Node) -> _Results:
    values = _operands(node)
    return [build.copy(node, _broadcast(build, values, list(map(sizes, values)), sizes(node.outputs[0])))]


def _matmul(build: NodeBuilder, node: ir.Node) -> _Results:
    left, right = map(sizes, _operands(node))
    batch = sizes(node.outputs[0])[: max(len(left), len(right)) - 2]
    shapes = [aligned(left, 2), right if len(right) > 1 else [*right, 1]]
    return [build.op("MatMul", *_broadcast(build, _operands(node), shapes, batch, spare=2))]


def _along_an_axis(build: NodeBuilder, node: ir.Node) -> _Results:
    source, *settings = _operands(node)
    shape = sizes(source)
    if node.op_type in _SOFTMAXES and build.opset < _SOFTMAX_OF_ONE_AXIS:
        few = [math.prod(shape[: axis_of(node, 1)]), math.prod(shape[axis_of(node, 1) :])]
    else:
        few = around(shape, axis_of(node, _DEFAULT_AXIS[node.op_type]))
    result = build.copy(node, [viewed(build, source, few), *settings], axis=1).producer()
    assert result is not None
    return result.outputs


def _running_sum(build: NodeBuilder, node: ir.Node) -> _Results:
    source, axis = required(node, 0), parameter(node, 1)
    if axis is None:
        raise Needless
    few = around(sizes(source), axis.item() % len(sizes(source)))
    return [build.copy(node, [viewed(build, source, few), build.constant(1)])]


def _norm(build: NodeBuilder, node: ir.Node) -> _Results:
    source, *weights = _operands(node)
    shape = sizes(source)
    if axis_of(node, -1) != len(shape) - 1 or any(map(is_used, node.outputs[1:])):
        raise Needless
    if any(len(sizes(each)) != 1 for each in weights):
        raise Needless
    return [build.copy(node, [viewed(build, source, [1, math.prod(shape[:-1]), shape[-1]]), *weights], axis=-1)]


def _reduce(build: NodeBuilder, node: ir.Node) -> _Results:
    source, axes = required(node, 0), reduced_axes(node)
    shape = sizes(source)
    if not axes:
        raise Needless
    groups = grouped(shape, [axis in axes for axis in range(len(shape))])
    chosen = [index for index, group in enumerate(groups) if group[0] in axes]
    if len(groups) > MOST_AXES or not chosen:
        others = [axis for axis in range(len(shape)) if axis not in axes]
        source, groups, chosen = transposed(build, source, shape, [*others, *axes]), [others, axes], [1]
    return [build.reduce(node.op_type, viewed(build, source, merged(shape, groups)), chosen, keep=True)]


def _transpose(build: NodeBuilder, node: ir.Node) -> _Results:
    shape = sizes(required(node, 0))
    order = node.attributes.get_ints("perm", range(len(shape))[::-1])
    return [transposed(build, required(node, 0), shape, order)]


def _concat(build: NodeBuilder, node: ir.Node) -> _Results:
    axis = axis_of(node, 0)
    return [build.concat([viewed(build, value, around(sizes(value), axis)) for value in _operands(node)], 1)]


def _split(build: NodeBuilder, node: ir.Node) -> _Results:
    source, axis, start, parts = required(node, 0), axis_of(node, 0), 0, []
    few = viewed(build, source, around(sizes(source), axis))
    for value in node.outputs:
        stop = start + sizes(value)[axis]
        parts.append(build.slice(few, 1, start, stop))
        start = stop
    return parts


def _slice(build: NodeBuilder, node: ir.Node) -> _Results:
    value, shape = required(node, 0), list(sizes(required(node, 0)))
    starts, stops, axes, steps = (
        node.attributes.get_ints(name) or parameter(node, index)
        for index, name in enumerate(("starts", "ends", "axes", "steps"), 1)
    )
    if starts is None or stops is None:
        raise Needless
    for index, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        axis = index if axes is None else axes[index] % len(shape)
        step = 1 if steps is None else steps[index]
        places = range(shape[axis])[start:stop:step]
        if not places:
            raise Needless
        value = build.take(viewed(build, value, around(shape, axis)), 1, places)
        shape[axis] = len(places)
    return [value]


def _pad(build: NodeBuilder, node: ir.Node) -> _Results:
    value, shape = required(node, 0), list(sizes(required(node, 0)))
    for axis, (before, after) in pads_of(node).items():
        few = viewed(build, value, [*around(shape, axis), 1][:3])
        pads = [0, before, 0, 0, after, 0]
        if "pads" in node.attributes:
            value = build.copy(node, [few], pads=pads)
        else:
            value = build.copy(node, [few, build.constant(pads), *node.inputs[2:3]])
        shape[axis] += before + after
    return [value]


def _repeat(build: NodeBuilder, node: ir.Node) -> _Results:
    return [expanded(build, required(node, 0), sizes(required(node, 0)), sizes(node.outputs[0]))]


def _gather(build: NodeBuilder, node: ir.Node) -> _Results:
    table, indices = _operands(node)
    few, axis = around(sizes(table), axis_of(node, 0)), 1
    if few[0] == 1:
        few, axis = few[1:], 0
    listed = viewed(build, indices, [math.prod(sizes(indices))])
    return [build.op("Gather", viewed(build, table, few), listed, axis=axis)]


def _by_elements(build: NodeBuilder, node: ir.Node) -> _Results:
    axis, shapes = axis_of(node, 0), [sizes(value) for value in _operands(node)]
    if len({(shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise Needless
    return [build.copy(node, [viewed(build, value, around(sizes(value), axis)) for value in _operands(node)], axis=1)]


_BUILDS: dict[str, Callable[[NodeBuilder, ir.Node], _Results]] = {
    **dict.fromkeys(VIEWS, _view),
    **dict.fromkeys(_UNARY, _unary),
    **dict.fromkeys(_BROADCASTING, _elementwise),
    **dict.fromkeys(_DEFAULT_AXIS, _along_an_axis),
    **dict.fromkeys((f"Reduce{name}" for name in _REDUCTIONS), _reduce),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"), _norm),
    **dict.fromkeys(("Expand", "Tile"), _repeat),
    **dict.fromkeys(("GatherElements", "ScatterElements"), _by_elements),
    "Concat": _concat,
    "CumSum": _running_sum,
    "Gather": _gather,
    "MatMul": _matmul,
    "Pad": _pad,
    "Slice": _slice,
    "Split": _split,
    "Transpose": _transpose,
}


def _has_many_axes(node: ir.Node) -> bool:
    return any((rank_of(value) or 0) > MOST_AXES for value in (*_operands(node), *node.outputs))


def _applies(node: ir.Node) -> bool:
    if _has_many_axes(node):
        return True
    if rank_of(node.outputs[0]) is not None:
        return False
    if node.op_type in ("Reshape", "Expand"):  # until the shapes are worked out, those that can add axes count
        length = size_of(operand(node, 1), 0)
        return length is None or length > MOST_AXES
    return node.op_type in ("Unsqueeze", "Gather")


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    if not _has_many_axes(node):
        raise Needless
    pairs = zip(node.outputs, _BUILDS[node.op_type](build, node), strict=False)
    return [viewed(build, result, sizes(value)) if is_used(value) else None for value, result in pairs]


REWRITE = Rewrite(
    "Axes merged, so that no tensor has more than five",
    {("", op_type) for op_type in _BUILDS},
    _build,
    _applies,
    oldest_opset=8,
    skips_constants=True,
)
