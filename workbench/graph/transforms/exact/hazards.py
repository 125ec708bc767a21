"""Judge whether a node would lose what matters of its numbers on an NPU, which also computes integers in 32 bits."""

import functools
import math

import onnx_ir as ir

from workbench.graph.number_formats import NumberFormat
from workbench.graph.transforms.exact.bounds import is_integer
from workbench.graph.transforms.exact.intervals import SMALL_ANGLE, Intervals, is_wide, sources_of
from workbench.graph.transforms.exact.lineage import FEW_ELEMENTS, Lineage
from workbench.graph.transforms.exact.operators import (
    CASTS,
    COMPARISONS,
    GATHERS,
    MOVES,
    PERIODIC,
    PRODUCTS,
    ROUNDINGS,
    is_followed,
    numbers_of,
)
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import reach
from workbench.graph.transforms.work import elements_of, is_heavy


class Hazards:
    """For a model whose shapes are inferred."""

    def __init__(self, model: ir.Model, number_format: NumberFormat) -> None:
        self.lineage = Lineage(model)
        self._nodes = list(model.graph.all_nodes())
        self._format = number_format
        self._exact = 2**number_format.digits
        self._interval = Intervals().of

    def passes_32_bits(self, node: ir.Node) -> bool:
        """Integer arithmetic, a comparison or an output whose range is not known to fit."""
        operands, result = numbers_of(node), node.outputs[0]
        if result in self.lineage.counts and is_integer(result) and is_wide(self._interval(result)):
            return node.op_type not in MOVES or any(value.is_graph_output() for value in node.outputs)
        if node.op_type in MOVES or self.lineage.counts.isdisjoint(operands) or not all(map(is_integer, operands)):
            return False
        if node.op_type in ("Add", "Mul", "Sub") and result in self.lineage.counts:
            return False  # the result fits, so the operands' upper halves do not count
        wide = [value for value in operands if self._is_known(value) and is_wide(self._interval(value))]
        if node.op_type == "Equal" and len(wide) == 1 and not self.lineage.counts.issuperset(operands):
            return wide[0] in self.lineage.constants  # a test for one id, such as the padding's
        return bool(wide) and self._may_leave(node)

    def rounds_a_count(self, node: ir.Node) -> bool:
        """A count would overflow as a float, or its last digits decide the result."""
        operands, result = numbers_of(node), node.outputs[0]
        if result in self.lineage.counts and result.is_graph_output() and not is_integer(result):
            found = self._interval(result)
            if self._overflows(result) or (found.is_whole and found.magnitude > self._exact):
                return True
        inexact = [value for value in operands if self._is_inexact(value)]
        if not inexact:
            return False
        is_pure = self.lineage.has_no_data(operands)
        magnitudes = [self._interval(value).magnitude for value in operands] if is_pure else [math.inf]
        if node.op_type in COMPARISONS and is_pure:
            # However a large whole number is rounded, it stays beyond a small one.
            intervals = list(map(self._interval, inexact))
            return min(magnitudes) >= self._exact or any(is_wide(each) or not each.is_whole for each in intervals)
        if node.op_type in MOVES:
            return node.op_type in CASTS and result in self.lineage.counts and is_integer(result)
        if is_pure and node.op_type in (*ROUNDINGS, "Mod"):
            return True
        if is_pure and node.op_type in ("Add", "Sub") and self._exact < min(magnitudes) < math.inf:
            return True  # they may cancel
        return any(map(self._overflows, inexact)) and self._may_leave(node)

    def large_angle(self, node: ir.Node) -> list[ir.Node]:
        """The nodes that compute a periodic function's argument, if a count, a setting or a running sum drives it."""
        if node.op_type not in PERIODIC or is_integer(node.outputs[0]):
            return []
        angle = numbers_of(node)[0]
        values = reach([angle], lambda value: sources_of(value) if self._is_large(value) else ())
        large = list(filter(self._is_large, values))
        chain = [maker for maker in map(ir.Value.producer, large) if maker and is_followed(maker)]
        is_driven = not self.lineage.counts.isdisjoint(large) or any(
            maker.op_type == "CumSum" or self._scales_a_setting(maker) for maker in chain
        )
        return [node, *chain] if is_driven else []

    def is_at_the_front(self, node: ir.Node) -> bool:
        return node not in self._after_the_body

    def _is_known(self, value: ir.Value) -> bool:
        return self.lineage.has_no_data([value])

    def _is_large(self, angle: ir.Value) -> bool:
        return angle not in self.lineage.constants and self._interval(angle).magnitude > SMALL_ANGLE

    def _is_inexact(self, value: ir.Value) -> bool:
        if value not in self.lineage.counts or is_integer(value):
            return False
        found = self._interval(value)
        return not found.is_whole or found.magnitude > self._exact

    def _overflows(self, value: ir.Value) -> bool:
        found = self._interval(value)
        return is_wide(found) or self._format.largest < found.magnitude < math.inf

    def _scales_a_setting(self, node: ir.Node) -> bool:
        """As a timestep embedding does: a few numbers from the caller are scaled, or each is spread over a row."""
        if node.op_type not in PRODUCTS or not self.is_at_the_front(node):
            return False
        most = max(FEW_ELEMENTS, (elements_of(node.outputs[0]) or 0) // 2)
        return all(
            (elements_of(value) or 0) <= most for value in numbers_of(node) if value not in self.lineage.constants
        )

    def _may_leave(self, node: ir.Node) -> bool:
        """A node that also reads data would split the NPU's work, unless it is at one end of the graph."""
        if self.lineage.has_no_data(numbers_of(node)):
            return True
        return self.is_at_the_front(node) or node not in self._before_the_body

    @functools.cached_property
    def _body(self) -> list[ir.Node]:
        """The heavy nodes, the embeddings' look-ups, and the branches and loops that hold either."""

        def is_part(node: ir.Node) -> bool:
            if node.outputs[0] in self.lineage.constants:
                return False
            if node.op_type in (*GATHERS, "GatherBlockQuantized"):
                return node.inputs[0] in self.lineage.constants and not is_integer(node.outputs[0])
            inner = (each for body in bodies_of(node) for each in body)
            return (is_heavy(node) and not is_followed(node)) or any(map(is_part, inner))

        return list(filter(is_part, self._nodes))

    @functools.cached_property
    def _after_the_body(self) -> set[ir.Node]:
        found = set(self._body)
        for node in self._nodes:
            parts = (node, *(inner for body in bodies_of(node) for inner in body.all_nodes()))
            follows = any(not found.isdisjoint(part.predecessors()) for part in parts)
            if follows and node.outputs[0] not in self.lineage.constants:
                found.add(node)
        return found

    @functools.cached_property
    def _before_the_body(self) -> set[ir.Node]:
        found = set(self._body)
        for node in reversed(self._nodes):
            if not found.isdisjoint(node.successors()):
                found.add(node)
        return found
