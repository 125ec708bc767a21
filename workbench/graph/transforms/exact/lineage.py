"""Sort a graph's values by where their numbers come from. It needs no shapes, except to follow an outer product."""

import onnx_ir as ir

from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.exact.bounds import FLAGS, input_bounds, is_integer, name_bounds
from workbench.graph.transforms.exact.intervals import sources_of
from workbench.graph.transforms.exact.operators import COMPARISONS, GATHERS, LOGIC, REDUCTIONS
from workbench.graph.transforms.sink_constants import foldable_values
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import dtype_of, rank_of
from workbench.graph.transforms.work import elements_of

FEW_ELEMENTS = 8
"""An input of so few is a setting, such as a timestep, and not a signal."""

_PIXEL_RANK = 3


class Lineage:
    """`counts` are computed from ids, lengths, positions and indices, and from nothing but masks and constants besides.

    `masks` are computed from flags and constants alone, and so take a few values, however large. The rest is data.
    """

    def __init__(self, model: ir.Model) -> None:
        self.constants = foldable_values(model)
        self.counts: set[ir.Value] = set()
        self.masks: set[ir.Value] = set()
        self._sort(model.graph)

    def has_no_data(self, values: list[ir.Value]) -> bool:
        return all(value in self.counts or value in self.masks or value in self.constants for value in values)

    def _sort(self, graph: ir.Graph) -> None:
        for value in fed_inputs(graph):
            self._sort_input(value)
        for node in graph:
            for body in bodies_of(node):
                self._sort(body)
            for value in node.outputs:
                if value not in self.constants:
                    self._sort_result(node, value)

    def _sort_input(self, value: ir.Value) -> None:
        named = name_bounds(value)
        if not is_integer(value):
            if named not in (None, FLAGS) and 0 < (elements_of(value) or 0) <= FEW_ELEMENTS:
                self.counts.add(value)
        elif input_bounds(value) == FLAGS:
            self.masks.add(value)
        elif named or value.dtype == ir.DataType.INT64 or (rank_of(value) or 0) < _PIXEL_RANK:
            self.counts.add(value)

    def _sort_result(self, node: ir.Node, value: ir.Value) -> None:
        kind = node.op_type
        if (
            kind in COMPARISONS
            or kind in LOGIC
            or (kind == "Cast" and node.attributes.get_int("to") == ir.DataType.BOOL)
        ):
            self.masks.add(value)
            return
        if kind in ("ArgMax", "ArgMin") or (kind == "TopK" and value.index() == 1):
            self.counts.add(value)
            return
        sources = sources_of(value)
        if not sources or not self.has_no_data(sources):
            return
        if kind in GATHERS and sources[0] in self.constants:
            if dtype_of(sources[0]) is None or is_integer(sources[0]):  # a table of floats is an embedding
                self.counts.add(value)
        elif kind in REDUCTIONS or not self.counts.isdisjoint(sources):
            self.counts.add(value)
        else:
            self.masks.add(value)
