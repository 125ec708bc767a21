"""Forms of attention."""

from collections.abc import Sequence

import onnx_ir as ir

from workbench.graph.forms.projections import is_private, projection_of
from workbench.graph.rewrites.rewrite import Needless, Outputs, required, sizes, standard_rewrite
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.values import made_by

_ON_SCORES = ("Add", "Sub", "Mul", "Div", "Where", "Max", "Cast")
_MOST_STEPS, _MOST_HEADS = 6, 32
_HEADS_FIRST = (0, 2, 1, 3)


def _maker(value: ir.Value, op_type: str) -> ir.Node:
    node = made_by(value, op_type)
    if not (node and is_private(value)):
        raise Needless
    return node


def _order(transpose: ir.Node) -> tuple[int, ...]:
    return tuple(transpose.attributes.get_ints("perm", (3, 2, 1, 0)))


def _scoring(value: ir.Value, steps: int = _MOST_STEPS) -> list[ir.Node]:
    """The product of queries and keys, and the nodes from there to the value. Empty if there is none."""
    node = made_by(value, "MatMul", *_ON_SCORES) if steps and is_private(value) else None
    if node is None or node.op_type == "MatMul":
        return [node] if node else []
    before = (_scoring(each, steps - 1) for each in node.inputs if each and sizes(each) == sizes(value))
    return next(([*chain, node] for chain in before if chain), [])


def _head_of(build: NodeBuilder, value: ir.Value, head: int) -> ir.Value:
    """Of batch × heads × rows × columns, or what broadcasts to that. The axis of heads goes."""
    shape = sizes(value)
    if len(shape) < 3:
        return value
    batch, heads, *rest = (1, *shape)[-4:]
    return build.reshape(build.slice(value, -3, head, head + 1) if heads > 1 else value, batch, *rest)


def _projected_head(build: NodeBuilder, value: ir.Value, head: int) -> ir.Value:
    """The same, from before the heads were split, if they were split here."""
    order, source, is_own = (0, 1, 2, 3), value, is_private(value)
    while transpose := made_by(source, "Transpose"):
        order, source = tuple(_order(transpose)[axis] for axis in order), required(transpose, 0)  # type: ignore[assignment]
        is_own = is_own and is_private(source)
    split, (batch, tokens, heads, size) = made_by(source, "Reshape"), sizes(source)
    if split and order[:2] == (0, 2) and sizes(required(split, 0)) == (batch, tokens, heads * size):
        part = _columns(build, required(split, 0), head * size, (head + 1) * size, is_own=is_own)
    elif order[:2] == (0, 1):
        part = _head_of(build, source, head)
    else:
        return _head_of(build, value, head)
    return part if order[2] < order[3] else build.transpose(part, 0, 2, 1)


def _columns(build: NodeBuilder, value: ir.Value, start: int, stop: int, *, is_own: bool) -> ir.Value:
    """A linear layer that nothing else reads is split in its weights."""
    layer = projection_of(value) if is_own else None
    if not layer:
        return build.slice(value, 2, start, stop)
    build = NodeBuilder(build.context, layer.product)
    part = build.op("MatMul", required(layer.product, 0), build.slice(required(layer.product, 1), 1, start, stop))
    if not layer.add:
        return part
    build = NodeBuilder(build.context, layer.add)
    return build.add(part, build.slice(required(layer.add, layer.bias_index), 0, start, stop))


def _one_head(
    context: RewriteContext, scoring: Sequence[ir.Node], softmax: ir.Node, mix: ir.Node, head: int
) -> ir.Value:
    product, *steps = scoring
    build = NodeBuilder(context, product)
    scores = build.op("MatMul", *(_projected_head(build, required(product, index), head) for index in (0, 1)))
    for before, step in zip(scoring, steps, strict=False):
        build = NodeBuilder(context, step)
        inputs = [scores if each is before.outputs[0] else each and _head_of(build, each, head) for each in step.inputs]
        scores = build.copy(step, inputs)
    weights = NodeBuilder(context, softmax).op("Softmax", scores, axis=2)
    build = NodeBuilder(context, mix)
    return build.op("MatMul", weights, _projected_head(build, required(mix, 1), head))


def _split_heads(build: NodeBuilder, merge: ir.Node) -> Outputs:
    """`merge` is the Reshape that joins the heads again."""
    transpose = _maker(required(merge, 0), "Transpose")
    mix = _maker(required(transpose, 0), "MatMul")
    softmax = _maker(required(mix, 0), "Softmax")
    scoring, shape = _scoring(required(softmax, 0)), sizes(mix.outputs[0])
    axis = softmax.attributes.get_int("axis", -1 if build.opset >= 13 else 1)
    if not scoring or len(shape) != 4 or axis not in (-1, 3) or _order(transpose) != _HEADS_FIRST:
        raise Needless
    batch, heads, tokens, size = shape
    operands = [sizes(each) for each in (*scoring[0].inputs, mix.inputs[1]) if each]
    if not 1 < heads <= _MOST_HEADS or any(len(each) != 4 or each[:2] != (batch, heads) for each in operands):
        raise Needless
    joined = build.concat([_one_head(build.context, scoring, softmax, mix, head) for head in range(heads)], 2)
    wanted = sizes(merge.outputs[0])
    return [joined if wanted == (batch, tokens, heads * size) else build.reshape(joined, *wanted)]


def _keys_first(build: NodeBuilder, product: ir.Node) -> Outputs:
    """One query is a row or a column alike, so the keys need not be transposed."""
    query, transpose = required(product, 0), _maker(required(product, 1), "Transpose")
    shape = sizes(query)
    if len(shape) != 4 or shape[2] != 1 or _order(transpose) != (0, 1, 3, 2):
        raise Needless
    scores = build.op("MatMul", required(transpose, 0), build.reshape(query, *shape[:2], shape[3], 1))
    return [build.reshape(scores, *sizes(product.outputs[0]))]


SPLIT = standard_rewrite("Attention computed head by head", {"Reshape"}, _split_heads, oldest_opset=11)
KEYS_FIRST = standard_rewrite("Keys multiplied by the query without a transpose", {"MatMul"}, _keys_first)
