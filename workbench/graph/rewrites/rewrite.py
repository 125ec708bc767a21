"""What a rewrite is, and how it says that it leaves a node alone."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import onnx_ir as ir

from workbench.graph.transforms.attention_operators import ATTENTION_OPERATORS, STATE_OPERATORS
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.values import Array, Operator, dtype_of, is_used, operand, operator, shape_of, size_of

Outputs = Sequence[ir.Value | None] | None
Build = Callable[[NodeBuilder, ir.Node], Outputs]

FLOATS = (ir.DataType.FLOAT, ir.DataType.FLOAT16)
INTEGERS = (ir.DataType.INT32, ir.DataType.INT64)
OLDEST_OPSET = 7
"""The oldest that ONNX Runtime runs."""


class Declined(Exception):
    """The node stays as it is. The message says why, in a sentence."""


class Needless(Exception):
    """The node stays as it is, with nothing to report: the target takes it, or its shapes or types are the obstacle."""


class Rewrite(NamedTuple):
    summary: str
    operators: Collection[Operator]
    build: Build
    """Returns what stands for each of the node's outputs, as far as it computes them, or None if it edited in place."""
    applies: Callable[[ir.Node], bool] = lambda _: True
    """Asked before shapes are worked out, when it says whether that is worth doing, and again afterwards."""
    needs_shapes: bool = True
    oldest_opset: int = 11
    skips_constants: bool = False
    """Whether to leave a node alone that the runtime computes ahead of the compile."""
    comes_first: bool = False
    """Whether it uncovers nodes, types or shapes that the analysis of the graph and the other rewrites need."""

    def only_for(self, needs_it: Callable[[ir.Node], bool]) -> "Rewrite":
        """`needs_it` may use `sizes` and the like: until they are known, it holds."""

        def applies(node: ir.Node) -> bool:
            try:
                return needs_it(node)
            except (Needless, Declined):
                return True

        return self._replace(applies=applies)


def standard_rewrite(
    summary: str,
    op_types: Collection[str],
    build: Build,
    applies: Callable[[ir.Node], bool] = lambda _: True,
    *,
    oldest_opset: int = OLDEST_OPSET,
) -> Rewrite:
    """A rewrite of ONNX's own operators."""
    operators = {("", op_type) for op_type in op_types}
    return Rewrite(summary, operators, build, oldest_opset=oldest_opset, skips_constants=True).only_for(applies)


def sizes(value: ir.Value) -> tuple[int, ...]:
    """The value's fixed shape. With an open or empty one, no rewrite would put the node on the NPU."""
    shape = shape_of(value)
    if shape is None or not shape.is_static() or min(shape.numpy(), default=1) < 1:
        raise Needless
    return shape.numpy()


def typed(value: ir.Value, allowed: Collection[ir.DataType]) -> ir.DataType:
    dtype = dtype_of(value)
    if dtype is None or dtype not in allowed:
        raise Needless
    return dtype


def parameter(node: ir.Node, index: int) -> Array | None:
    """The content of an input that must be known ahead of the run; None if it is left out or empty."""
    if (value := operand(node, index)) is None:
        return None
    if (content := content_of(value)) is None:
        raise Declined(f"Its input {index} ({value.name}) is not known before the model runs.")
    return content if content.size else None


def axis_of(node: ir.Node, default: int) -> int:
    """The attribute `axis`, counted from the front of the first input."""
    return node.attributes.get_int("axis", default) % max(len(sizes(required(node, 0))), 1)


def scalar(value: ir.Value | None) -> float | None:
    content = content_of(value)
    return float(content.item()) if content is not None and content.size == 1 else None


def with_scalar(node: ir.Node | None) -> tuple[ir.Value, float] | None:
    """The other operand and the number, if one of the two operands of a commutative operator is a known number."""
    if node is None or len(node.inputs) != 2:
        return None
    for value, other in (node.inputs, node.inputs[::-1]):
        number = scalar(other)
        if value is not None and number is not None:
            return value, number
    return None


def required(node: ir.Node, index: int) -> ir.Value:
    if (value := operand(node, index)) is None:
        raise Declined(f"Its input {index} is missing.")
    return value


def known(size: int | None, what: str) -> int:
    if not size:
        raise Declined(f"Its {what} is not known.")
    return size


def takes_a_batch(node: ir.Node) -> bool:
    """Whether the first input holds several items. If not, faults that need a batch are not worth looking for."""
    return node.graph is not None and any((size_of(value, 0) or 0) > 1 for value in node.graph.inputs[:1])


def float_type(node: ir.Node) -> ir.DataType:
    types = (dtype_of(value) for value in (*node.inputs, *node.outputs) if value is not None)
    if (found := next((dtype for dtype in types if dtype and dtype.is_floating_point()), None)) is None:
        raise Declined("Its data type is not known.")
    return found


def understand(node: ir.Node, *, inputs: Collection[int], attributes: Collection[str]) -> None:
    """Decline a node that uses anything else, such as what a later runtime adds to the operator."""
    for index, value in enumerate(node.inputs):
        if value is not None and index not in inputs:
            raise Declined(f"The rewrite does not reproduce its input {index} ({value.name}).")
    for name in node.attributes:
        if name not in attributes:
            raise Declined(f"The rewrite does not reproduce its attribute {name}.")


def require_no_cache(node: ir.Node) -> None:
    slots = (ATTENTION_OPERATORS | STATE_OPERATORS)[operator(node)]
    is_read = any(is_used(output) for index, output in enumerate(node.outputs) if index in slots.present)
    if is_read or any(operand(node, index) is not None for index in slots.past):
        raise Declined("It has a KV cache. Exclude the cache to put it on the NPU.")
